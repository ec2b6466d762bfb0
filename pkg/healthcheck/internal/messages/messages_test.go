package messages

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

func TestTheCausesOfAnotherControllersMarkAreRead(t *testing.T) {
	for _, c := range []struct{ reason, message, want string }{
		{"UnhealthyMachine", "* Machine condition InfrastructureReady is False, unhealthy since 2030-01-01T00:00:00Z (timeout 1m0s, reason Gone)\n* Node a is gone",
			"UnhealthyMachine/InfrastructureReady/False/2030 NodeDeleted///1"},
		{"HasRemediateAnnotation", "* Annotation cluster.x-k8s.io/remediate-machine asks for repair\n* Its Node has not registered since startup began\n* and 3 more",
			"HasRemediateAnnotation///1 NodeStartupTimeout///1 UnhealthyNode///1"},
		{"UnhealthyMachine", "Health check failed:\n  * Condition A on Machine is reporting status False with reason R for more than 1m0s\n  * Condition Ready on Node is reporting status Unknown with reason R for more than 5m0s",
			"UnhealthyMachine/A/False/1 UnhealthyNode/Ready/Unknown/1"},
		{"HasRemediateAnnotation", "Health check failed: marked for remediation via cluster.x-k8s.io/remediate-machine annotation", "HasRemediateAnnotation///1"},
		{"NodeDeleted", "Health check failed:\n  * Node a has been deleted", "NodeDeleted///1"},
		{"NodeStartupTimeout", "", "NodeStartupTimeout///1"},
	} {
		var got []string
		for _, failed := range FailedChecks(metav1.Condition{Reason: c.reason, Message: c.message}) {
			got = append(got, fmt.Sprintf("%s/%s/%s/%d", failed.Reason, failed.Name, failed.Status, failed.Since.Year()))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q is read as %q, not %q", c.message, got, c.want)
		}
	}
}

// With no cause at all, nothing would keep a mark while Nodes cannot be read.
func FuzzFailedChecks(f *testing.F) {
	f.Add("* Node condition Ready is Unknown, unhealthy since tomorrow (")
	f.Fuzz(func(t *testing.T, message string) {
		failed := FailedChecks(metav1.Condition{Reason: "UnhealthyNode", Message: message})
		if len(failed) == 0 || slices.ContainsFunc(failed, func(f v1beta1.FailedCheck) bool { return f.Reason == "" }) {
			t.Errorf("%q is read as %+v", message, failed)
		}
	})
}
