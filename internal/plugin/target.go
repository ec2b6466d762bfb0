package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

type kind string

const (
	aMachine kind = "Machine"
	aNode    kind = "Node"
	aCheck   kind = "MachineHealthCheck"
	aRecord  kind = "MachineRemediation"
	aCluster kind = "Cluster"
	aPolicy  kind = "RemediationPolicy"
	aFleet   kind = "FleetRemediationPolicy"
)

var shortNames = map[string]kind{
	"ma": aMachine, "no": aNode, "mhc": aCheck, "mrem": aRecord, "cl": aCluster,
	"rpol": aPolicy, "policy": aPolicy, "policies": aPolicy, "remediationpolicies": aPolicy,
	"frpol": aFleet, "fleet": aFleet, "fleetremediationpolicies": aFleet,
}

// target is the object that a user named. For a Node it is the Machine.
type target struct {
	client.Object
	kind    kind
	cluster *cluster
}

func (t target) String() string { return string(t.kind) + " " + t.GetName() }

// notFound is the error for a name that nothing has.
type notFound struct{ name, message string }

func (e notFound) Error() string { return e.message }

// find takes NAME, KIND/NAME or KIND NAME, and never guesses between two objects.
func (mgmt *management) find(clusters []*cluster, args []string, kinds ...kind) (target, error) {
	name := strings.Join(args, "/")
	if written, rest, qualified := strings.Cut(name, "/"); qualified {
		meant := kindOf(written, kinds...)
		if meant == "" {
			return target{}, fmt.Errorf("%q is not a kind that this command takes: name one %s", written, anyOf(kinds))
		}
		name, kinds = rest, []kind{meant}
	}

	var found []target
	for _, c := range clusters {
		for _, machine := range c.Machines {
			if slices.Contains(kinds, aMachine) && machine.Name == name || slices.Contains(kinds, aNode) && name != "" && machine.Status.NodeRef.Name == name {
				found = append(found, target{machine, aMachine, c})
			}
		}
		if mhc := named(c.HealthChecks, name); mhc != nil && slices.Contains(kinds, aCheck) {
			found = append(found, target{mhc, aCheck, c})
		}
		if record := named(c.Records, name); record != nil && slices.Contains(kinds, aRecord) {
			found = append(found, target{record, aRecord, c})
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	if len(found) == 0 {
		return target{}, notFound{name, fmt.Sprintf("no %s %s is called %q: check the name, or pass -n", anyOf(kinds), mgmt.where(), name)}
	}
	var choices []string
	for _, t := range found {
		choices = append(choices, fmt.Sprintf("-n %s %s/%s", t.GetNamespace(), strings.ToLower(string(t.kind)), t.GetName()))
	}
	return target{}, fmt.Errorf("%q could mean several objects: say %s", name, strings.Join(text.First(choices, 5), ", or "))
}

// kindOf returns the one of some kinds that a word names as for kubectl, or "".
func kindOf(written string, kinds ...kind) kind {
	resource, _, _ := strings.Cut(strings.ToLower(written), ".")
	for _, k := range kinds {
		if shortNames[resource] == k || strings.EqualFold(strings.TrimSuffix(resource, "s"), string(k)) {
			return k
		}
	}
	return ""
}

func anyOf(kinds []kind) string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = string(k)
	}
	return strings.Join(names, " or ")
}

func (mgmt *management) gatherAndFind(ctx context.Context, args []string, kinds ...kind) (target, error) {
	clusters, err := mgmt.gather(ctx)
	if err != nil {
		return target{}, err
	}
	return mgmt.find(clusters, args, kinds...)
}

// onExamined makes a command of an act that needs the Plan of its target's Cluster.
func (s *session) onExamined(act func(context.Context, *session, *management, target) error, kinds ...kind) func(*cobra.Command, []string) error {
	return s.connected(func(ctx context.Context, mgmt *management, args []string) error {
		t, err := mgmt.gatherAndFind(ctx, args, kinds...)
		if err == nil {
			err = mgmt.examine(ctx, t.cluster)
		}
		if err != nil {
			return err
		}
		return act(ctx, s, mgmt, t)
	})
}

// annotate removes the annotations whose value is nil. The UID keeps it from a new object of the same name.
func (mgmt *management) annotate(ctx context.Context, object client.Object, annotations map[string]*string) error {
	type metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {object.GetUID(), annotations}})
	if err != nil {
		return err
	}
	return mgmt.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

func annotated(object client.Object, key string) bool {
	_, found := object.GetAnnotations()[key]
	return found
}

// withoutPause is the change of annotations that ends a pause.
func withoutPause() map[string]*string {
	change := map[string]*string{}
	for _, key := range rpol.PauseAnnotations() {
		change[key] = nil
	}
	return change
}
