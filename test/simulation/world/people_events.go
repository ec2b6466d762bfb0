package world

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// These disturbances are what people do.

// forGood is the length of an edit that nobody undoes.
const forGood = -time.Second

// editFor makes an edit, and takes it back after a time.
func (w *World) editFor(lasts time.Duration, kind, name string, change func(object client.Object, on bool)) {
	apply := func(on bool) {
		w.Faults.noteEdit(kind, name)
		edit(w.Management, kind, name, func(object client.Object) { change(object, on) })
	}
	if apply(true); lasts != forGood {
		w.undoAfter(lasts, func() { w.Tell("%s %s: the edit is undone", kind, name); apply(false) })
	}
}

func (w *World) annotateFor(lasts time.Duration, kind, name, key string) {
	w.Tell("%s %s: annotated %s", kind, name, key)
	w.editFor(lasts, kind, name, func(object client.Object, on bool) {
		annotations := labels.Merge(object.GetAnnotations(), labels.Set{key: ""})
		if !on {
			delete(annotations, key)
		}
		object.SetAnnotations(annotations)
	})
}

func (w *World) relabelFor(lasts time.Duration, kind, name, key, right string) {
	w.Tell("%s %s: the label %s is mistyped", kind, name, key)
	w.editFor(lasts, kind, name, func(object client.Object, on bool) {
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{key: map[bool]string{true: "mistyped", false: right}[on]}))
	})
}

func (d dice) pause() time.Duration { return d.seconds(1, 1, 40, 500, 900, -1) }

func anyCheck(d dice) string { return oneOf(d, MainCheck, MainCheck, SecondCheck) }

func checkIsPaused(w *World, d dice) {
	w.annotateFor(d.pause(), CheckKind, anyCheck(d), clusterv1.PausedAnnotation)
}

func clusterIsAnnotated(w *World, d dice) {
	w.annotateFor(d.pause(), ClusterKind, ClusterName, clusterv1.PausedAnnotation)
}

func (w *World) pauseCluster(paused bool) {
	w.Faults.noteEdit(ClusterKind, ClusterName)
	if paused {
		w.Tell("the Cluster is paused")
		w.Faults.ClusterPauses = append(w.Faults.ClusterPauses, Period{From: time.Now()})
		w.pauseMachines()
	} else {
		w.Tell("the Cluster is resumed")
		w.Faults.ClusterPauses[len(w.Faults.ClusterPauses)-1].Until = time.Now()
	}
	edit(w.Management, ClusterKind, ClusterName, func(cluster *clusterv1.Cluster) { cluster.Spec.Paused = &paused })
}

func clusterIsPaused(w *World, d dice) {
	if !w.ClusterPaused() {
		w.pauseCluster(true)
		w.undoAfter(d.seconds(1, 40, 500, 900), func() { w.pauseCluster(false) })
	}
}

// policyIsPaused may leave it to the operator to end the pause.
func policyIsPaused(w *World, d dice) {
	name, lasts := oneOf(d, StrictPolicy, StrictPolicy, BasePolicy), d.pause()
	if lasts == forGood || d.percent(50) {
		w.annotateFor(lasts, PolicyKind, name, clusterv1.PausedAnnotation)
		return
	}
	until := stamp(lasts).Format(time.RFC3339)
	w.Tell("policy %s is paused for %s", name, lasts)
	w.editFor(lasts, PolicyKind, name, func(policy client.Object, on bool) {
		if on {
			policy.SetAnnotations(labels.Set{clusterv1.PausedAnnotation: "", v1beta1.PauseUntilAnnotation: until})
		}
	})
}

func poolIsPaused(w *World, d dice) {
	pool := w.troubledHost(d).Pool
	w.annotateFor(d.pause(), oneOf(d, pool.Kinds()...), pool.Name, clusterv1.PausedAnnotation)
}

func machineIsExcluded(w *World, d dice) {
	w.annotateFor(d.pause(), MachineKind, w.troubledHost(d).Name, oneOf(d, clusterv1.PausedAnnotation, clusterv1.MachineSkipRemediationAnnotation))
}

func repairIsAskedFor(w *World, d dice) {
	w.annotateFor(d.seconds(5, 600), MachineKind, w.anyHost(d).Name, clusterv1.RemediateMachineAnnotation)
}

func checkIsEdited(w *World, d dice) {
	name := anyCheck(d)
	spec := drawCheck(d, name)
	w.Tell("check %s: %s", name, describe(spec))
	w.Faults.noteEdit(CheckKind, name)
	if earlier := Get[clusterv1.MachineHealthCheck](w.Management, name); earlier != nil {
		w.Faults.EarlierChecks = append(w.Faults.EarlierChecks, EarlierCheck{earlier, time.Now()})
	}
	w.writeCheck(name, spec)
}

func checkIsDeleted(w *World, d dice) {
	name := anyCheck(d)
	w.Faults.noteEdit(CheckKind, name)
	w.Management.remove(CheckKind, name)
}

func checkIsRelabelled(w *World, d dice) {
	w.relabelFor(d.pause(), CheckKind, MainCheck, "tier", "metal")
}

func machineIsRelabelled(w *World, d dice) {
	h := w.troubledHost(d)
	w.relabelFor(d.pause(), MachineKind, h.Name, "pool", h.Pool.Name)
}

func (w *World) editPolicy(name string, spec v1beta1.RemediationPolicySpec) {
	w.Tell("policy %s: %s", name, describe(spec))
	w.Faults.noteEdit(PolicyKind, name)
	w.writePolicy(name, spec)
}

func stepsAreEdited(w *World, d dice) {
	for _, policy := range All[v1beta1.RemediationPolicy](w.Management) {
		spec := policy.Spec
		if spec.Steps = drawSteps(d); d.percent(50) {
			spec.Rules = drawRules(d)
		}
		w.editPolicy(policy.Name, spec)
	}
}

func policyIsReplaced(w *World, d dice) {
	if name := oneOf(d, StrictPolicy, StrictPolicy, BasePolicy); d.percent(50) {
		w.editPolicy(name, drawPolicy(d, name))
	} else {
		w.Tell("policy %s is deleted", name)
		w.Faults.noteEdit(PolicyKind, name)
		w.Management.remove(PolicyKind, name)
	}
}

func poolIsEdited(w *World, d dice) {
	pool := w.troubledHost(d).Pool
	if d.percent(50) {
		w.Tell("pool %s has a new template", pool.Name)
		pool.template, pool.image, w.Faults.Resumed = pool.template+1, Sound, time.Now()
	}
	w.writePool(pool, d.IntN(600))
}

func stopsAreResumed(w *World, _ dice) {
	w.Faults.Resumed = time.Now()
	for _, record := range All[v1beta1.MachineRemediation](w.Management) {
		if spec := record.Spec; spec.LiftedAt.IsZero() && (spec.Outcome == v1beta1.OutcomeGaveUp || spec.Relapse != nil) {
			w.annotateFor(forGood, RecordKind, record.Name, v1beta1.ResumeAnnotation)
		}
	}
}

func templateIsDeleted(w *World, d dice) {
	w.Management.remove(HCloud+"Template", "soft")
	if lasts := d.pause(); lasts != forGood {
		w.undoAfter(lasts, w.createTemplates)
	}
}

func recordsGetFinalizers(w *World, _ dice) {
	for _, record := range w.Management.All(RecordKind) {
		w.Management.setFinalizers(RecordKind, record.GetName(), "example.com/audit")
	}
}

// OutOfScopeLabel on the Cluster takes it out of the operator's scope.
const OutOfScopeLabel = "elsewhere"

func clusterLeavesScope(w *World, d dice) {
	end := w.Faults.Begin(OutOfScope)
	w.editFor(d.seconds(10, 400), ClusterKind, ClusterName, func(cluster client.Object, on bool) {
		if cluster.GetLabels()[OutOfScopeLabel] = ""; !on {
			delete(cluster.GetLabels(), OutOfScopeLabel)
			end()
		}
	})
}

func describe(value any) string {
	encoded, err := json.Marshal(value)
	utilruntime.Must(err)
	return strings.NewReplacer(`"apiVersion":"`+providerAPIVersion+`",`, "", `"`, "").Replace(string(encoded))
}

// String has a line for each part of the setup.
func (s Setup) String() string {
	lines := []string{fmt.Sprintf("%d zones (by label: %t), %d spare Nodes, remediators %v, --history-max-count=%d", s.Zones, s.ZonesByLabel, s.SpareNodes, s.Remediators, HistoryMaxCount)}
	for _, pool := range s.Pools {
		if pool.OwnerKind == K3s {
			pool.Defers = 0
		}
		lines = append(lines, fmt.Sprintf("pool %s: %d of a %s, which defers for %s (refuses: %t, hangs in deletion: %t, reuses hosts: %t)",
			pool.Name, pool.Replicas, pool.OwnerKind, pool.Defers, pool.Refuses, pool.HangsInDeletion, pool.ReusesHosts))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Checks)) {
		lines = append(lines, "check "+name+": "+describe(s.Checks[name].Checks)+" "+describe(s.Checks[name].Remediation))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Policies)) {
		lines = append(lines, "policy "+name+": "+describe(s.Policies[name]))
	}
	return strings.Join(lines, "\n")
}
