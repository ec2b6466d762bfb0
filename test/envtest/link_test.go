package envtest

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestCorrection14ABrokenLinkIsReportedRepairsNothingAndLeavesOtherClustersRepaired(t *testing.T) {
	t.Parallel()
	for name, state := range map[string]rig.LinkState{"refused": rig.LinkRefused, "hanging": rig.LinkHanging} {
		t.Run(name, func(t *testing.T) {
			w := onServer(t)
			link := w.Link()
			other := w.Sibling("other")
			other.Machines("elsewhere")
			other.Check("other")
			run(w, some("recovers", "dead", "annotated"))
			w.Pend("recovers", "dead")
			w.WantCounts("mhc", 3, 1, 1)

			link.Set(state)
			w.Heal("recovers")
			w.EditSpec(rig.Check, "mhc", "checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 0}]}")
			w.Annotate(rig.Machine, "annotated", remediate, "")
			other.Down("elsewhere")
			other.WantMarked("elsewhere")
			w.WantCheck("mhc", reachable, "False/ConnectionFailed")
			w.WantCheck("mhc", allowed, "False/WorkloadClusterUnreachable")
			w.WantHeld("annotated", healthcheck.HeldByLink)
			w.WantEvent("mhc", "Warning/WorkloadClusterUnreachable")
			w.WantHealthy("dead")

			link.Set(rig.LinkUp)
			w.WantMarked("dead", "annotated")
			w.WantCheck("mhc", reachable, "True")
		})
	}
}

func TestASlowLinkOnlyDelays(t *testing.T) {
	w := onServer(t)
	w.Link().Set(rig.LinkSlow)
	run(w, some("a", "b"))
	w.Down("a")
	w.WantMarked("a")
}

func TestA404FromAProxyIsNoDeletedNode(t *testing.T) {
	atBothSizes(t, func(w *rig.World) {
		workload := w.ProxyWorkload()
		run(w, some("a"))
		defer workload.Lag()()
		var asked atomic.Bool
		workload.Intercept(func(r *http.Request) int {
			if strings.Contains(r.URL.Path, "/nodes") {
				asked.Store(true)
				return http.StatusNotFound
			}
			return 0
		})
		w.Machine("new")
		w.WantCheck("mhc", reachable, "False", "404")
		w.Must(rig.Require(asked.Load(), "no Node was read live"))
	})
}

func TestCorrection14RotatedCredentialsAreTakenUp(t *testing.T) {
	w := onServer(t)
	credentials := func(name string) *corev1.ServiceAccount {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: w.Key.Namespace + name}}
		w.Must(w.Workload.Create(w.Context(), account))
		w.Must(w.Workload.Create(w.Context(), &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: account.Name},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: account.Name}},
		}))
		config, err := box.Workload.As(w.Context(), "default", account.Name)
		w.Must(err)
		w.SetKubeconfig(sandbox.Kubeconfig(config))
		return account
	}
	old := credentials("old")
	run(w, some("a"))
	w.Must(w.Workload.Delete(w.Context(), old))
	w.WantCheck("mhc", reachable, "False/ConnectionFailed", "credentials")
	w.Down("a")
	credentials("new")
	w.WantMarked("a")
}

func TestAKubeconfigIsATenantsInput(t *testing.T) {
	w := onServer(t)
	const credential = "s3cr3t-t0ken"
	trace := filepath.Join(t.TempDir(), "ran")
	file := filepath.Join(t.TempDir(), "token")
	w.Must(os.WriteFile(file, []byte(credential), 0o600))
	var called atomic.Bool
	server := w.Proxy(box.Workload.Config)
	server.Intercept(func(*http.Request) int { called.Store(true); return http.StatusUnauthorized })
	kubeconfig := func(cluster, user string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}]}", cluster, user)
	}
	address, token := "server: '"+server.Config.Host+"'", "token: "+credential
	cases := map[string]struct{ kubeconfig, reason, words string }{
		"exec":     {kubeconfig(address, "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: ["+trace+"]}"), "KubeconfigRefused", "exec plugin"},
		"provider": {kubeconfig(address, "auth-provider: {name: oidc, config: {id-token: "+credential+"}}"), "KubeconfigRefused", "auth provider"},
		"token":    {kubeconfig(address, "tokenFile: "+file), "KubeconfigRefused", "local file"},
		"key":      {kubeconfig(address, "client-key: "+file), "KubeconfigRefused", "local file"},
		"cert":     {kubeconfig(address, "client-certificate: "+file), "KubeconfigRefused", "local file"},
		"ca":       {kubeconfig(address+", certificate-authority: "+file, token), "KubeconfigRefused", "local file"},
		"url":      {kubeconfig(strings.Replace(address, "://", "://u:"+credential+"@", 1), token), "KubeconfigRefused", "URL"},
		"broken":   {"users: {" + token, "KubeconfigInvalid", "value"},
		"pem":      {kubeconfig(strings.Replace(address, "http", "https", 1), "client-certificate-data: eA==, client-key-data: "+base64.StdEncoding.EncodeToString([]byte(credential))), "KubeconfigInvalid", "certificate or key"},
		"missing":  {"", "KubeconfigMissing", "missing-kubeconfig"},
	}
	for name, c := range cases {
		tenant := w.Sibling(name)
		tenant.SetKubeconfig([]byte(c.kubeconfig))
		tenant.Check(name)
	}
	w.Delete("Secret", "missing-kubeconfig")
	// Without it, those that are refused would be handed back.
	w.Policy("keeps")
	w.Start("-v=10")
	said := ""
	for name, c := range cases {
		w.WantCheck(name, reachable, "False/"+c.reason, c.words)
		w.WantEvent(name, "Warning/WorkloadClusterUnreachable")
		said += fmt.Sprint(w.GetCheck(name).Status)
	}
	_, err := os.Stat(trace)
	w.Must(rig.Require(err != nil && !called.Load(), "a refused kubeconfig was used"))
	said += fmt.Sprint(w.Events()) + w.Operator.Log()
	w.Must(rig.Require(!strings.Contains(said, credential) && !strings.Contains(said, base64.StdEncoding.EncodeToString([]byte(cases["url"].kubeconfig))[:40]), "a credential leaked"))

	fixed := rig.In(t, box, objectKey(w.Key.Namespace, "broken"))
	fixed.SetKubeconfig(sandbox.Kubeconfig(box.Workload.Config))
	w.WantCheck("broken", reachable, "True")
}

func TestTextAndTimesFromNodesBreakNothing(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("hostile", "untimed", "future", "patient"), `checks: {nodeStartupTimeoutSeconds: 2147483647, unhealthyNodeConditions: [
			{type: Ready, status: Unknown, timeoutSeconds: 3}, {type: Ready, status: "False", timeoutSeconds: 2147483647}]}`)
		w.Machine("starting", rig.NoNode)
		w.Backdate("Ready", "False", 50*365*24*time.Hour, "patient")
		replace := func(machine string, ready corev1.NodeCondition) {
			node := &corev1.Node{}
			w.Must(w.Workload.Get(w.Context(), objectKey("", w.NodeName(machine)), node))
			node.Status.Conditions = []corev1.NodeCondition{ready}
			w.Must(w.Workload.Status().Update(w.Context(), node))
		}
		noise := "\x1b[2J\n* fake: line\u202e" + strings.Repeat("é", 40000)
		replace("hostile", corev1.NodeCondition{Type: "Ready", Status: "Unknown", Reason: noise, Message: noise, LastTransitionTime: metav1.NewTime(w.Now().Add(-rig.LongAgo))})
		seen := w.Now()
		w.SetNode("Ready", "Unknown", -time.Hour, "future")
		replace("untimed", corev1.NodeCondition{Type: "Ready", Status: "Unknown"})

		w.WantMarked("hostile")
		w.WantMarkedAfter(seen.Add(3*time.Second), "untimed")
		w.WantMarkedAfter(seen.Add(2*time.Second).Truncate(time.Second).Add(time.Second), "future")
		for _, name := range some("patient", "starting") {
			w.WantSaid(name, "fails at")
		}
		w.WantEvent("hostile", "Normal/MachineMarkedUnhealthy")
		said := fmt.Sprint(w.GetMachine("hostile").Status.Conditions, w.GetCheck("mhc").Status.Conditions, w.Events())
		w.Must(rig.Require(!strings.ContainsAny(said, "\x1b\u202e") && !strings.Contains(said, "\n* fake") && strings.Count(said, "é") < 500, "%q", said))
	})
}
