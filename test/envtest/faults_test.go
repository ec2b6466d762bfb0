package envtest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestAUserWhoActsBetweenOurReadAndOurWriteWins(t *testing.T) {
	t.Parallel()
	for _, annotation := range some(skip, pause) {
		for action, spec := range map[string]string{"mark": "{}", "request": rig.Reboot} {
			t.Run(annotation+" before a "+action, func(t *testing.T) {
				w := onServer(t)
				management := w.ProxyManagement()
				w.Template()
				run(w, some("a"), spec)
				management.Intercept(func(r *http.Request) int {
					if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/machines/a/status") {
						w.Annotate(rig.Machine, "a", annotation, "")
					}
					return 0
				})
				w.Down("a")
				w.WantSaid("a", "annotated "+annotation, "it would fail")
				w.WantHealthy("a")
			})
		}
	}
}

func TestAPauseThatOurCacheHasMissedStillWins(t *testing.T) {
	t.Parallel()
	for name, act := range map[string]func(*rig.World){
		"check paused":   func(w *rig.World) { w.Annotate(rig.Check, "mhc", pause, "") },
		"Cluster paused": func(w *rig.World) { w.EditSpec(rig.Cluster, "demo", "paused: true") },
		"policy created": func(w *rig.World) { w.Policy("p", "mode: Observe") },
	} {
		t.Run(name, func(t *testing.T) {
			w := onServer(t)
			management := w.ProxyManagement()
			run(w, some("a"))
			w.WantCounts("mhc", 1, 1, 1)
			var attempts atomic.Int32
			management.Intercept(func(r *http.Request) int {
				if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/clusters/demo") {
					attempts.Add(1)
				}
				return 0
			})
			defer management.Lag()()
			act(w)
			w.Down("a")
			w.Await(func() error {
				return rig.Require(attempts.Load() >= 3 || !w.MarkedAt("a").IsZero(), "the operator has not come to the repair")
			})
			w.WantHealthy("a")
		})
	}
}

func TestRepairGoesOnThroughErrorsAndAnotherWriterAndLosesNoCondition(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	w.Template()
	w.Machine("rebooted", rig.InPool("metal"))
	w.Check("metal", rig.Reboot, "selector: {matchLabels: {cluster.x-k8s.io/deployment-name: metal}}")
	names := some("marked", "recovers", "well")
	run(w, names)

	// Each version of a Machine must hold the other writer's count, which never goes back.
	counts := map[string]string{}
	w.OnChange(func(object client.Object) {
		if machine, ok := object.(*clusterv1.Machine); ok {
			count := ""
			if other := meta.FindStatusCondition(machine.Status.Conditions, "Other"); other != nil {
				count = other.Reason
			}
			if count < counts[machine.Name] {
				t.Errorf("Machine %s lost another controller's condition: %q after %q", machine.Name, count, counts[machine.Name])
			}
			counts[machine.Name] = count
		}
	})
	var writer sync.WaitGroup
	var stop atomic.Bool
	defer func() { stop.Store(true); writer.Wait() }()
	writer.Go(func() {
		for n, ticks := 0, time.Tick(100*time.Millisecond); !stop.Load(); n++ {
			w.SetMachine(append(names, "rebooted")[n%4], "Other", metav1.ConditionTrue, fmt.Sprintf("Count%06d", n), 0)
			<-ticks
		}
	})
	var injected atomic.Int32
	management.Intercept(func(*http.Request) int {
		if rand.IntN(4) > 0 || injected.Add(1) > 60 {
			return 0
		}
		return []int{http.StatusConflict, http.StatusTooManyRequests, http.StatusInternalServerError, rig.LoseReply}[rand.IntN(4)]
	})

	w.Down("marked", "recovers", "rebooted")
	w.WantMarked("marked", "recovers")
	w.WantRequest("rebooted")
	w.Heal("recovers", "rebooted")
	w.WantUnmarked("recovers")
	w.WantNoRequest("rebooted")
	w.WantCounts("mhc", 4, 3, 3)
	w.Must(rig.Require(injected.Load() > 0, "no fault was injected"))
}

func TestNoOrphanKeepsRebootingAMachine(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*rig.World){
		"check deleted":    func(w *rig.World) { w.Delete(rig.Check, "mhc") },
		"Cluster deleted":  func(w *rig.World) { w.Delete(rig.Cluster, "demo") },
		"selector changed": func(w *rig.World) { w.EditSpec(rig.Check, "mhc", "selector: {matchLabels: {role: storage}}") },
		"template removed": func(w *rig.World) { w.AllowMarks("a"); w.EditSpec(rig.Check, "mhc", "remediation: null") },
		"template changed": func(w *rig.World) {
			metal3 := strings.NewReplacer("HCloud", "Metal3")
			w.AllowRequests(2, "a")
			w.Create(metal3.Replace(sandbox.RebootTemplateManifest("reboot")))
			w.EditSpec(rig.Check, "mhc", metal3.Replace(rig.Reboot))
		},
	} {
		t.Run(name, func(t *testing.T) {
			both(t, func(w *rig.World) {
				w.Template()
				run(w, some("a"), rig.Reboot)
				w.Down("a")
				w.WantRequest("a")
				w.Kill()
				change(w)
				w.Start()
				w.WantNoRequest("a")
				switch name {
				case "template removed":
					w.WantMarked("a")
				case "template changed":
					w.WantRequest("a", "Metal3Remediation")
				default:
					w.WantRecord("a", v1beta1.OutcomeWithdrawn)
					w.WantMachine("a", requested, rig.Absent)
				}
			})
		})
	}
}

func TestATemplateAndItsKindsComeAndGoInMidRepair(t *testing.T) {
	w := onServer(t)
	const kind = "LateRemediation"
	late := strings.NewReplacer("HCloud", "Late")
	w.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: late}, rules: [{apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: late}, roleRef: {kind: Role, name: late}, subjects: [{kind: ServiceAccount, name: mhc-manager, namespace: mhc-manager-system}]}`)
	run(w, some("a", "b"), late.Replace(rig.Reboot))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByTemplate, "install the provider")
	w.Must(box.Management.InstallCRDs(sandbox.SimulatedCRD(kind), sandbox.SimulatedCRD(kind+"Template")))
	w.Create(late.Replace(sandbox.RebootTemplateManifest("reboot")))
	request := w.WantRequest("a", kind)

	w.Delete(kind+"Template", "reboot")
	w.Down("b")
	w.WantHeld("b", healthcheck.HeldByTemplate)
	w.WantStanding(request)
	w.Must(w.Management.Delete(w.Context(), sandbox.SimulatedCRD(kind)))
	w.WantHeld("a", healthcheck.HeldByTemplate)
	w.Heal("a", "b")
	w.WantMachine("a", requested, rig.Absent)
	w.WantRecord("a", v1beta1.OutcomeRecovered)
}

func leaseHolder(w *rig.World) string {
	lease := &coordinationv1.Lease{}
	if w.Management.Get(w.Context(), objectKey("mhc-manager-system", "mhc-manager-"+w.Key.Namespace), lease) != nil || lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

func TestAFrozenLeaderThatWakesWithoutItsLeaseWritesNothing(t *testing.T) {
	w := onServer(t)
	election := some("--leader-elect", "--instance="+w.Key.Namespace)
	management := w.ProxyManagement()
	w.Template()
	w.Machines("a")
	w.Check("mhc", rig.Reboot)
	w.Start(election...)
	w.WantHealthy("a")
	leader, holder := w.Operator, leaseHolder(w)

	// It freezes after the Machine is written and before the request, which no resourceVersion guards.
	freeze := sync.OnceFunc(func() { leader.Signal(syscall.SIGSTOP) })
	management.Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/machines/a/status") {
			freeze()
		}
		return 0
	})
	w.Down("a")
	w.WantVerdict("a", "False")
	w.OperatorConfig = nil
	w.Start(election...)
	w.WantRequest("a")
	successor := leaseHolder(w)
	w.Must(rig.Require(successor != holder, "the lease has not changed hands"))

	before := len(management.Writes())
	leader.Signal(syscall.SIGCONT)
	w.Await(func() error { return rig.Require(leader.Exited(), "the old leader still runs") })
	w.Must(rig.Require(len(management.Writes()) == before, "the old leader wrote %v", management.Writes()[before:]))
	w.Must(rig.Require(leaseHolder(w) == successor, "the old leader released its successor's lease"))

	w.Must(rig.Require(w.Operator.Stop() == 0 && leaseHolder(w) == "", "a clean shutdown keeps the lease: %s", w.Operator.Log()))
}

func TestARestartAndAHeartbeatWriteNothing(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Sample("policy-production.yaml")
	w.Machine("starting", rig.NoNode)
	run(w, some("well", "pending", "rebooted", "skipped"), rig.Reboot)
	w.Annotate(rig.Machine, "skipped", skip, "")
	w.Annotate(rig.Machine, "well", "cluster.x-k8s.io/pause", "")
	w.Pend("pending")
	w.Down("rebooted")
	w.WantRequest("rebooted")
	w.WantCounts("mhc", 4, 1, 1)
	w.WantSaid("rebooted", "handed to")
	w.Await(func() error {
		return rig.Require(!w.WantRecord("rebooted", "").Spec.Steps[0].RequestedAt.IsZero() && w.WantPolicy("production", "True").InFlightCount == 1, "not settled")
	})
	w.Kill()

	management := w.ProxyManagement()
	var passes atomic.Int32
	management.Intercept(func(r *http.Request) int {
		if strings.HasSuffix(r.URL.Path, "/hcloudremediations") {
			passes.Add(1)
		}
		return 0
	})
	w.Start("--sync-period=1s")
	w.Await(func() error { return rig.Contains(w.Operator.Log(), "Connected") })
	var node corev1.Node
	w.Must(w.Workload.Get(w.Context(), objectKey("", w.NodeName("well")), &node))
	for i := range node.Status.Conditions {
		node.Status.Conditions[i].LastHeartbeatTime = metav1.NewTime(time.Now().Add(time.Second))
	}
	w.Must(w.Workload.Status().Update(w.Context(), &node))
	enough := passes.Load() + 6
	w.Await(func() error { return rig.Require(passes.Load() >= enough, "only %d passes", passes.Load()) })
	w.Must(rig.Require(len(management.Writes()) == 0, "it wrote %v", management.Writes()))
}
