package healthcheck

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

func FuzzBreaker(f *testing.F) {
	f.Add("40%", "", uint16(7))
	f.Add("2", "[1-3]", uint16(0))
	f.Fuzz(func(t *testing.T, limit, bounds string, total uint16) {
		written := intstr.FromString(limit)
		b, err := NewBreaker(clusterv1.MachineHealthCheckRemediationTriggerIf{UnhealthyLessThanOrEqualTo: &written, UnhealthyInRange: bounds}, int(total), 0)
		if err != nil {
			return
		}
		scaled, err := intstr.GetScaledValueFromIntOrPercent(&written, int(total), false)
		if b.Min < 0 || b.Min > b.Max || bounds == "" && (err != nil || scaled != b.Max) {
			t.Errorf("%q and %q of %d come to %+v; Kubernetes makes it %d (%v)", limit, bounds, total, b, scaled, err)
		}
	})
}

// Whatever the annotations say, a healthy Machine is left alone and a pause without an expiry stays.
func FuzzAnnotations(f *testing.F) {
	f.Add(`{"cooldownFrom":"2030-01-01T00:00:00Z","machines":{"":{"neverReady":{},"unhealthy":{"Node condition Ready":{"since":"2000-01-01T00:00:00Z"}}}}}`, "2030-01-01T00:30:00Z", "cluster.x-k8s.io/pause")
	f.Add(`{"uid":"old","kubeSystemUID":"k","restoredAt":"2030-01-01T00:59:50Z","hasRecords":true,"zones":{"z":"abc"},"heldDomains":["z"],"domainsHeldBy":{"policy":"p"}}`, "", "")
	f.Add("{", "tomorrow", "\x1b/paused")
	f.Fuzz(func(t *testing.T, clocks, until, key string) {
		s := healthy(2)
		s.Policies = []*v1beta1.RemediationPolicy{{Spec: v1beta1.RemediationPolicySpec{
			Detection: v1beta1.Detection{TimeoutClock: v1beta1.ClockContinuous, StartupEndsAt: v1beta1.StartupEndsAtNodeReady}, Breaker: v1beta1.Breaker{CooldownSeconds: 60},
		}}}
		s.HealthChecks[0].Annotations = map[string]string{v1beta1.ClocksAnnotation: clocks, v1beta1.ClusterAnnotation: clocks}
		s.Machines[1].Annotations = map[string]string{clusterv1.PausedAnnotation: "", v1beta1.PauseUntilAnnotation: until}
		now := epoch.Add(time.Hour)
		plan := Decide(s, Options{}, now)
		end, err := time.Parse(time.RFC3339, strings.TrimSpace(until))
		if expired := err == nil && !end.After(now); plan.Machines[0].State != Healthy || (plan.Machines[1].Change != nil) != expired {
			t.Errorf("the Machines are %s and %+v", plan.Machines[0].State, plan.Machines[1].Change)
		}
		for _, message := range Mistyped("Machine", &metav1.ObjectMeta{Labels: map[string]string{key: ""}}) {
			if strings.ContainsAny(message, "\n\x1b") {
				t.Errorf("%q is not one clean line", message)
			}
		}
	})
}
