package render

import (
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestNearMissesOfTheSafetyAnnotations(t *testing.T) {
	const paused, skip = clusterv1.PausedAnnotation, clusterv1.MachineSkipRemediationAnnotation
	for key, want := range map[string]string{
		"cluster.x-k8s.io/pause": paused, "cluster.x-k8s.io/Paused": paused, "cluster.k8s.io/paused": paused, "paused": paused, "cluster.x-k8s.io/pasued": paused,
		"cluster.x-k8s.io/skip-remediaton": skip, "cluster.x-k8s.io/skipRemediation": skip, "machine.cluster.x-k8s.io/skip_remediation": skip,
		"example.com/passed": "", clusterv1.RemediateMachineAnnotation: "", clusterv1.ClusterNameLabel: "", "healthcheck.cluster.x-k8s.io/pause-until": "",
	} {
		if got := intended(key); got != want {
			t.Errorf("%s is taken for %q, not %q", key, got, want)
		}
	}
}
