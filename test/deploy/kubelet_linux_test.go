package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const tokenMount = "/var/run/secrets/kubernetes.io/serviceaccount"

// kubelet runs each Pod of the management cluster as a process that sees only the image's files and its token.
type kubelet struct {
	w *rig.World
	// trusted is appended to the image's CA bundle.
	trusted []byte
	logs    *httptest.Server

	mu         sync.Mutex
	containers map[types.UID]*container
}

// container has a loopback address for each named port, since Pods have no network of their own here.
type container struct {
	*sandbox.Process
	pod       string
	addresses map[string]string
}

// startKubelet gives the management cluster one Node.
func startKubelet(w *rig.World, trusted []byte) *kubelet {
	w.Helper()
	_, err := sandbox.Run(w.Context(), nil, "make", "image-files")
	w.Must(err)
	k := &kubelet{w: w, trusted: trusted, containers: map[types.UID]*container{}}
	k.logs = httptest.NewTLSServer(http.HandlerFunc(k.serveLog))
	w.Cleanup(k.logs.Close)
	k.addNode("first")
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(w.Context(), func(ctx context.Context) {
			var pods corev1.PodList
			_ = box.Management.List(ctx, &pods)
			for _, pod := range pods.Items {
				if err := k.sync(ctx, &pod); err != nil && ctx.Err() == nil {
					w.Logf("Pod %s: %v", pod.Name, err)
				}
			}
		}, 300*time.Millisecond)
	})
	w.Cleanup(func() {
		running.Wait()
		for _, c := range k.containers {
			if c.Kill(); w.Failed() {
				w.Logf("a Pod's log:\n%s", c.Log())
			}
		}
	})
	return k
}

func (k *kubelet) addNode(name string) {
	k.w.Helper()
	node := sandbox.NewNode(name, time.Now())
	node.Labels = map[string]string{corev1.LabelHostname: name}
	node.Status.Capacity = corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("4Gi"), "pods": resource.MustParse("110")}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(k.logs.Listener.Addr().(*net.TCPAddr).Port)
	k.w.Must(box.Management.Create(k.w.Context(), node))
	node.Spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	k.w.Must(box.Management.Update(k.w.Context(), node))
	k.w.Cleanup(func() { _ = box.Management.Delete(context.Background(), node) })
}

func (k *kubelet) containerOf(pod *corev1.Pod) *container {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.containers[pod.UID]
}

// serveLog answers the API server, for `kubectl logs`.
func (k *kubelet) serveLog(out http.ResponseWriter, request *http.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range k.containers {
		if strings.HasSuffix(request.URL.Path, "/"+c.pod+"/manager") && !request.URL.Query().Has("previous") {
			_, _ = io.WriteString(out, c.Log())
			return
		}
	}
	http.Error(out, "no such container", http.StatusBadRequest)
}

func (k *kubelet) sync(ctx context.Context, pod *corev1.Pod) error {
	c := k.containerOf(pod)
	switch {
	case pod.Spec.NodeName == "":
		return nil
	case pod.DeletionTimestamp != nil:
		if c != nil {
			if code := c.Stop(); code != 0 {
				k.w.Errorf("Pod %s ended with %d", pod.Name, code)
			}
		}
		return client.IgnoreNotFound(box.Management.Delete(ctx, pod, client.GracePeriodSeconds(0)))
	case c == nil:
		return k.start(ctx, pod)
	}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	for _, probe := range []*corev1.Probe{pod.Spec.Containers[0].LivenessProbe, pod.Spec.Containers[0].ReadinessProbe} {
		if _, err := sandbox.Fetch(ctx, http.DefaultClient, "http://"+c.addresses[probe.HTTPGet.Port.StrVal]+probe.HTTPGet.Path); err != nil {
			ready.Status = corev1.ConditionFalse
		}
	}
	if isReady(pod) == (ready.Status == corev1.ConditionTrue) {
		return nil
	}
	pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{ready}
	return box.Management.Status().Update(ctx, pod)
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

func (k *kubelet) start(ctx context.Context, pod *corev1.Pod) error {
	spec, c := pod.Spec.Containers[0], &container{pod: pod.Name, addresses: map[string]string{"health": sandbox.FreeAddress(), "metrics": sandbox.FreeAddress()}}
	root, entrypoint, err := k.unpack(ctx, pod)
	if err != nil {
		return err
	}
	command := &exec.Cmd{Path: entrypoint, Dir: "/", SysProcAttr: confined(root, uint32(*pod.Spec.SecurityContext.RunAsUser))}
	command.Args = slices.Concat([]string{entrypoint}, spec.Args, []string{"--health-addr=" + c.addresses["health"], "--diagnostics-address=" + c.addresses["metrics"]})
	server, err := url.Parse(box.Management.Config.Host)
	if err != nil {
		return err
	}
	command.Env = []string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
	fields := map[string]string{"metadata.namespace": pod.Namespace, "metadata.name": pod.Name, "metadata.uid": string(pod.UID)}
	for _, variable := range spec.Env {
		command.Env = append(command.Env, variable.Name+"="+fields[variable.ValueFrom.FieldRef.FieldPath])
	}
	if c.Process, err = box.LaunchCommand("pod", command); err != nil {
		k.w.Errorf("a Pod cannot be run; that needs root, or user namespaces: %v", err)
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.containers[pod.UID] = c
	return nil
}

func confined(root string, user uint32) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Chroot: root, Setpgid: true, Credential: &syscall.Credential{Uid: user, Gid: user, NoSetGroups: true}}
	if os.Geteuid() != 0 {
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: int(user), HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: int(user), HostID: os.Getegid(), Size: 1}}
	}
	return attributes
}

// unpack follows the Dockerfile, and mounts what the API server has asked for.
func (k *kubelet) unpack(ctx context.Context, pod *corev1.Pod) (root, entrypoint string, err error) {
	dockerfile, err := os.ReadFile(sandbox.Root("Dockerfile"))
	if err != nil {
		return "", "", err
	}
	if !slices.ContainsFunc(pod.Spec.Containers[0].VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == tokenMount }) {
		return "", "", errors.New("it has no token")
	}
	account, err := box.Management.As(ctx, pod.Namespace, pod.Spec.ServiceAccountName)
	if err != nil {
		return "", "", err
	}
	root = filepath.Join(box.Dir, string(pod.UID))
	errs := []error{os.MkdirAll(root+tokenMount, 0o755)}
	for name, content := range map[string]string{"token": account.BearerToken, "ca.crt": string(account.CAData), "namespace": pod.Namespace} {
		errs = append(errs, os.WriteFile(filepath.Join(root, tokenMount, name), []byte(content), 0o644))
	}
	for _, copied := range regexp.MustCompile(`(?m)^COPY \S+ (\S+) (\S+)$`).FindAllStringSubmatch(string(dockerfile), -1) {
		_, err := sandbox.Run(ctx, nil, "cp", "-R", sandbox.Root("bin", "image", copied[1]), root+copied[2])
		errs = append(errs, err)
	}
	bundle, err := os.ReadFile(root + bundlePath)
	errs = append(errs, err, os.WriteFile(root+bundlePath, append(bundle, k.trusted...), 0o644))
	if _, err := sandbox.Run(ctx, nil, "chmod", "-R", "a+rX", root); errors.Join(append(errs, err)...) != nil {
		return "", "", fmt.Errorf("unpacking its image: %w", errors.Join(append(errs, err)...))
	}
	return root, regexp.MustCompile(`ENTRYPOINT \["(.+)"\]`).FindStringSubmatch(string(dockerfile))[1], nil
}
