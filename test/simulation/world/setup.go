package world

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// The checks and the policies that a history may have.
const (
	// MainCheck selects the pool "a" and the control plane. SecondCheck selects "a" too, and the pool "b".
	MainCheck   = "main"
	SecondCheck = "another"
	// StrictPolicy selects the main check by a label, and wins over BasePolicy, which selects all.
	StrictPolicy = "strict"
	BasePolicy   = "base"
)

// Setup is a Cluster as a history finds it.
type Setup struct {
	Pools []Pool
	// Zones is 0 for a Cluster without any. They are the Machines' failure domains, unless ZonesByLabel.
	Zones        int
	ZonesByLabel bool
	// SpareNodes belong to no Machine. They make the cluster large.
	SpareNodes int
	// WrongKubeconfig has the operator see another cluster before it has ever seen this one.
	WrongKubeconfig bool
	// OnCall answers each wait for approval within minutes.
	OnCall      bool
	Checks      map[string]clusterv1.MachineHealthCheckSpec
	Policies    map[string]v1beta1.RemediationPolicySpec
	Remediators map[string]Remediator
}

// HistoryMaxCount is the operator's flag in every history. It is low, so that records are pruned.
const HistoryMaxCount = 3

// dice draws the choices of a history.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) seconds(choices ...int) time.Duration {
	return time.Duration(oneOf(d, choices...)) * time.Second
}

func drawSetup(d dice) Setup {
	remediators := []Remediator{Reboots, Reboots, Reboots, NeverAnswers, Skips, DeletesRequest, KeepsRequest, KeepsRequest, GivesUp, MarksMachine}
	s := Setup{
		Zones: oneOf(d, 0, 2, 3), Remediators: map[string]Remediator{HCloud: oneOf(d, remediators...), Metal3: oneOf(d, remediators...)},
		Checks: map[string]clusterv1.MachineHealthCheckSpec{MainCheck: drawCheck(d, MainCheck)}, Policies: map[string]v1beta1.RemediationPolicySpec{},
	}
	s.ZonesByLabel, s.WrongKubeconfig, s.OnCall = s.Zones > 0 && d.percent(50), d.percent(2), d.percent(60)
	addPool := func(name, kind string, replicas int) {
		s.Pools = append(s.Pools, Pool{
			Name: name, OwnerKind: kind, Replicas: replicas, Defers: d.seconds(0, 0, 0, 45, 900), Refuses: d.percent(6), HangsInDeletion: d.percent(5), ReusesHosts: d.percent(15),
		})
	}
	if addPool("a", MachineSet, 3+d.IntN(4)); d.percent(25) {
		addPool("cp", oneOf(d, Kubeadm, Kubeadm, K3s, Talos), 3)
	}
	if d.percent(30) {
		s.Checks[SecondCheck] = drawCheck(d, SecondCheck)
		addPool("b", oneOf(d, MachineSet, MachineSet, MachinePool), 2)
	}
	if d.percent(3) {
		s.SpareNodes = 100
	}
	if d.percent(65) {
		s.Policies[StrictPolicy] = drawPolicy(d, StrictPolicy)
	}
	if d.percent(25) {
		s.Policies[BasePolicy] = drawPolicy(d, BasePolicy)
	}
	return s
}

func drawCheck(d dice, name string) clusterv1.MachineHealthCheckSpec {
	pools := map[string][]string{MainCheck: {"a", "cp"}, SecondCheck: {"a", "b"}}[name]
	spec := clusterv1.MachineHealthCheckSpec{
		ClusterName: ClusterName, Selector: metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "pool", Operator: metav1.LabelSelectorOpIn, Values: pools}}},
	}
	list := func(chance int, conditionType corev1.NodeConditionType, status corev1.ConditionStatus) {
		if d.percent(chance) {
			spec.Checks.UnhealthyNodeConditions = append(spec.Checks.UnhealthyNodeConditions,
				clusterv1.UnhealthyNodeCondition{Type: conditionType, Status: status, TimeoutSeconds: new(oneOf[int32](d, 60, 120, 299, 300, 330))})
		}
	}
	list(93, corev1.NodeReady, corev1.ConditionUnknown)
	list(100, corev1.NodeReady, corev1.ConditionFalse)
	list(50, GPUFault, corev1.ConditionTrue)
	switch d.IntN(8) {
	case 0, 1:
		spec.Remediation.TriggerIf.UnhealthyLessThanOrEqualTo = new(intstr.FromInt32(1 + d.Int32N(2)))
	case 2:
		spec.Remediation.TriggerIf.UnhealthyLessThanOrEqualTo = new(intstr.FromString("40%"))
	case 3:
		spec.Remediation.TriggerIf.UnhealthyInRange = oneOf(d, "[1-2]", "[0-3]", "[0-3]", "[3-1]")
	}
	if d.percent(25) {
		spec.Remediation.TemplateRef = clusterv1.MachineHealthCheckRemediationTemplateReference{APIVersion: providerAPIVersion, Kind: oneOf(d, HCloud, Metal3) + "Template", Name: "soft"}
	}
	return spec
}

func (w *World) build() {
	w.Management.put(&clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: ClusterName}})
	w.Management.put(kubeconfig(w.Nodes.name, 0))
	w.fillClusterStatus(true)
	w.createTemplates()
	for _, pool := range w.Setup.Pools {
		w.Pools = append(w.Pools, &pool)
		w.writePool(&pool, 0)
		for range pool.Replicas {
			h := w.newHost(&pool, w.zone(len(w.Hosts)))
			h.joined = true
			w.report(h, false)
			w.createMachine(h)
		}
	}
	w.linkNodes()
	for i := range w.Setup.SpareNodes {
		w.Nodes.put(healthyNode(fmt.Sprint("spare-", i)))
	}
	w.strangers.put(healthyNode("stranger"))
	for _, name := range slices.Sorted(maps.Keys(w.Setup.Checks)) {
		w.writeCheck(name, w.Setup.Checks[name])
	}
	for _, name := range slices.Sorted(maps.Keys(w.Setup.Policies)) {
		w.writePolicy(name, w.Setup.Policies[name])
	}
	w.Every(time.Minute, func() bool { w.Nodes.bookmark(); return true })
	if w.Setup.OnCall {
		w.Every(200*time.Second, func() bool { w.answerApprovals(); return true })
	}
}

func (w *World) fillClusterStatus(initialized bool) {
	w.core.initialized = initialized
	edit(w.Management, ClusterKind, ClusterName, func(cluster *clusterv1.Cluster) {
		cluster.Status.Initialization.InfrastructureProvisioned = new(true)
		setCondition(&cluster.Status.Conditions, clusterv1.ClusterInfrastructureReadyCondition, metav1.ConditionTrue, "Ready")
		if initialized {
			setCondition(&cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition, metav1.ConditionTrue, "Initialized")
		}
	})
}

func (w *World) writeCheck(name string, spec clusterv1.MachineHealthCheckSpec) {
	check := Get[clusterv1.MachineHealthCheck](w.Management, name).DeepCopy()
	if check == nil {
		check = &clusterv1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: ClusterName}}}
		if name == MainCheck {
			check.Labels["tier"] = "metal"
		}
	}
	check.Spec, check.Generation = spec, check.Generation+1
	w.Management.put(check)
}

func (w *World) writePolicy(name string, spec v1beta1.RemediationPolicySpec) {
	policy := cmp.Or(Get[v1beta1.RemediationPolicy](w.Management, name).DeepCopy(), &v1beta1.RemediationPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}})
	policy.Spec, policy.Generation = spec, policy.Generation+1
	w.Management.put(policy)
}
