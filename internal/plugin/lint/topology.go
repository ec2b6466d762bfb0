package lint

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// topology is a Cluster or a ClusterClass, as far as it tells of pools.
type topology struct {
	key   types.NamespacedName
	names layout
	// holder has the controlPlane and the workers.
	holder value
	// controlPlane is the name of the one that a Cluster refers to.
	controlPlane string
	// workerClasses are those of a ClusterClass, by their list and name.
	workerClasses map[[2]string]value
}

// workerLists gives the label that has a worker's name, for each list of them.
var workerLists = [][2]string{
	{"workers.machineDeployments", clusterv1.ClusterTopologyMachineDeploymentNameLabel}, {"workers.machinePools", clusterv1.ClusterTopologyMachinePoolNameLabel},
}

func (all *pools) addTopology(root value, kind string, names layout) {
	t := topology{key: types.NamespacedName{Namespace: root.at("metadata.namespace").text(), Name: root.at("metadata.name").text()}, names: names, holder: root.at("spec")}
	switch {
	case root.isPatch:
		all.someAreUnread = true
	case kind == clusterKind:
		t.holder, t.controlPlane = root.at("spec.topology"), root.at("spec.controlPlaneRef.name").text()
		all.clusters = append(all.clusters, t)
	default:
		t.workerClasses = map[[2]string]value{}
		for _, list := range workerLists {
			for _, class := range t.holder.at(list[0]).items() {
				t.workerClasses[[2]string{list[0], class.at("class").text()}] = class
			}
		}
		if all.classes == nil {
			all.classes = map[types.NamespacedName]topology{}
		}
		all.classes[t.key] = t
	}
}

// expand returns the pools and checks that the topology controller makes of a Cluster.
func (t topology) expand(classes map[types.NamespacedName]topology) (made []pool, checks []check) {
	key := types.NamespacedName{
		Namespace: cmp.Or(t.holder.at("classRef.namespace").text(), t.holder.at("classNamespace").text(), t.key.Namespace),
		Name:      cmp.Or(t.holder.at("classRef.name").text(), t.holder.at("class").text()),
	}
	class, classIsKnown := classes[key]
	if !classIsKnown {
		// Providers publish their classes without a namespace, to be applied beside the Cluster.
		class, classIsKnown = classes[types.NamespacedName{Name: key.Name}]
	}
	add := func(name string, own labels.Set, written, ofClass value) {
		own = labels.Merge(own, labels.Set{clusterv1.ClusterNameLabel: t.key.Name, clusterv1.ClusterTopologyOwnedLabel: ""})
		p := pool{namespace: t.key.Namespace, labels: own, replicas: sizeOf(written.at("replicas")), hasOtherLabels: !ofClass.present()}.withLabels(written.at("metadata.labels"))
		embedded, names := written.at(t.names.embedded), t.names
		enabled := true
		embedded.at("enabled").into(&enabled)
		embedded.at("enable").into(&enabled)
		if ofClass.present() {
			p = p.withLabels(ofClass.at("metadata.labels")).withLabels(ofClass.at("template.metadata.labels"))
			if inherited := ofClass.at(class.names.embedded); !definesCheck(embedded) {
				embedded, names = inherited, class.names
			} else if enabled && !embedded.isPartial && !hasConditions(embedded, names) && hasConditions(inherited, class.names) {
				embedded.warn("this replaces the whole check of its class, and has no condition, so no unhealthy Node is ever repaired: repeat the class's conditions")
			}
		}
		if own.Has(clusterv1.ClusterTopologyMachinePoolNameLabel) {
			p.replicas = unknownSize
		} else if enabled && definesCheck(embedded) {
			checks = append(checks, topologyCheck(t.key, name, own, embedded, names))
		}
		made = append(made, p)
	}
	var controlPlane value
	if classIsKnown {
		controlPlane = class.holder.at("controlPlane")
	}
	add("control-plane", labels.Set{clusterv1.MachineControlPlaneLabel: ""}, t.holder.at("controlPlane"), controlPlane)
	if controlPlane.present() && !controlPlane.at("machineInfrastructure").present() {
		// It is hosted.
		made[0].replicas = 0
	}
	for _, list := range workerLists {
		for _, worker := range t.holder.at(list[0]).items() {
			name := worker.at("name").text()
			add(name, labels.Set{list[1]: name}, worker, class.workerClasses[[2]string{list[0], worker.at("class").text()}])
		}
	}
	return made, checks
}

// definesCheck is false for a topology that only turns its class's check on or off.
func definesCheck(embedded value) bool {
	fields, _ := embedded.data.(map[string]any)
	for name := range fields {
		if name != "enable" && name != "enabled" {
			return true
		}
	}
	return false
}

// topologyCheck is the one that a Cluster's topology makes for the pool with some labels.
func topologyCheck(cluster types.NamespacedName, pool string, selected labels.Set, embedded value, names layout) check {
	mhc := &clusterv1.MachineHealthCheck{}
	mhc.Namespace, mhc.Name, mhc.Labels = cluster.Namespace, cluster.Name+"-"+pool, map[string]string{clusterv1.ClusterTopologyOwnedLabel: "", clusterv1.ClusterNameLabel: cluster.Name}
	mhc.Spec.ClusterName, mhc.Spec.Selector.MatchLabels = cluster.Name, selected
	return newCheck(mhc, labels.SelectorFromValidatedSet(selected), embedded, embedded, names)
}

// classCheck is the one that a Cluster would get if it, and its pool, were named after their classes.
func classCheck(class, pool value, names layout) check {
	name, selected := "control-plane", labels.Set{clusterv1.MachineControlPlaneLabel: ""}
	if workers := pool.at("class").text(); workers != "" {
		name, selected = workers, labels.Set{clusterv1.ClusterTopologyMachineDeploymentNameLabel: workers}
	}
	selected[clusterv1.ClusterTopologyOwnedLabel] = ""
	return topologyCheck(types.NamespacedName{Namespace: class.at("metadata.namespace").text(), Name: class.at("metadata.name").text()}, name, selected, pool.at(names.embedded), names)
}
