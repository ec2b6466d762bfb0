package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

const unknownSize = -1

// Other control planes are hosted, unless they have a template for Machines.
var controlPlanesWithMachines = []string{"KubeadmControlPlane", "KThreesControlPlane", "RKE2ControlPlane", "TalosControlPlane"}

// Cluster API gives these labels values that no manifest shows.
var generatedLabels = []string{
	clusterv1.MachineSetNameLabel, clusterv1.MachineDeploymentUniqueLabel, clusterv1.MachineDeploymentNameLabel,
	clusterv1.MachineControlPlaneNameLabel, clusterv1.MachinePoolNameLabel,
}

// pool is a group of Machines that have the same labels.
type pool struct {
	namespace string
	labels    labels.Set
	replicas  int
	// hasOtherLabels is true when the input does not show all. isAssumed is for a control plane that is not in it.
	hasOtherLabels, isAssumed bool
}

func (p pool) cluster() types.NamespacedName {
	return types.NamespacedName{Namespace: p.namespace, Name: p.labels[clusterv1.ClusterNameLabel]}
}

func (p pool) isControlPlane() bool { return p.labels.Has(clusterv1.MachineControlPlaneLabel) }

// pools collects whatever makes Machines.
type pools struct {
	workers []pool
	// controlPlanes may name no Cluster yet.
	controlPlanes []pool
	clusters      []topology
	classes       map[types.NamespacedName]topology
	// someAreUnread is true when a patch or a template may add or change a pool.
	someAreUnread bool
}

func isPool(group, kind string) bool {
	return group == clusterAPI && slices.Contains([]string{"MachineDeployment", "MachineSet", "MachinePool", "Machine"}, kind) ||
		group == "controlplane."+clusterAPI && strings.HasSuffix(kind, "ControlPlane")
}

// withLabels lays those that a manifest has under the pool's own.
func (p pool) withLabels(written value) pool {
	var more labels.Set
	// The API server drops a label without a value, except in an object's own metadata.
	if fields, _ := written.data.(map[string]any); written.path != "metadata.labels" {
		maps.DeleteFunc(fields, func(_ string, label any) bool { return label == nil })
	}
	if written.present() && !written.into(&more) || written.isPartial {
		p.hasOtherLabels = true
	}
	p.labels = labels.Merge(more, p.labels)
	return p
}

func sizeOf(replicas value) int {
	size := unknownSize
	replicas.into(&size)
	return max(size, unknownSize)
}

func (all *pools) add(root value, kind string) {
	name, spec := root.at("metadata.name").text(), root.at("spec")
	p := pool{namespace: root.at("metadata.namespace").text(), replicas: sizeOf(spec.at("replicas")), labels: labels.Set{clusterv1.ClusterNameLabel: spec.at("clusterName").text()}}
	template := spec.at("template.metadata.labels")
	switch {
	case root.isPatch || whyUnrendered(fmt.Append(nil, name, p.labels, template.data)) != "":
		all.someAreUnread = true
		return
	case strings.HasSuffix(kind, "ControlPlane"):
		all.controlPlanes = append(all.controlPlanes, controlPlaneOf(root, kind, p))
		return
	case kind == "MachineDeployment":
		p.labels[clusterv1.MachineDeploymentNameLabel] = name
		lintMaxInFlight(spec)
	case kind == "MachinePool":
		// Not every provider makes Machines for one.
		p.labels[clusterv1.MachinePoolNameLabel], p.replicas = name, unknownSize
	case root.at("metadata.ownerReferences").present():
		// Its owner counts for it.
		return
	case kind == "MachineSet":
		p.labels[clusterv1.MachineSetNameLabel] = name
	default:
		p.replicas, template = 1, root.at("metadata.labels")
	}
	all.workers = append(all.workers, p.withLabels(template))
}

func controlPlaneOf(root value, kind string, p pool) pool {
	var own labels.Set
	root.at("metadata.labels").into(&own)
	p.labels = labels.Set{clusterv1.ClusterNameLabel: own[clusterv1.ClusterNameLabel], clusterv1.MachineControlPlaneLabel: "", clusterv1.MachineControlPlaneNameLabel: root.at("metadata.name").text()}
	if !slices.Contains(controlPlanesWithMachines, kind) && !root.at("spec.machineTemplate").present() {
		p.replicas = 0
	}
	return p.withLabels(root.at("spec.machineTemplate.metadata.labels"))
}

// resolve returns all pools, and the checks that topologies make. checks are those that are written out.
func (all *pools) resolve(checks []check) (found []pool, generated []check) {
	found = slices.Concat(all.workers, all.tiedControlPlanes(checks))
	// A dump of a live cluster has the pools and checks of a topology as objects too.
	managed, covered := map[types.NamespacedName]bool{}, map[types.NamespacedName]bool{}
	for _, p := range found {
		managed[p.cluster()] = managed[p.cluster()] || p.labels.Has(clusterv1.ClusterTopologyOwnedLabel)
	}
	for _, cluster := range all.clusters {
		if cluster.holder.present() && !managed[cluster.key] {
			more, theirChecks := cluster.expand(all.classes)
			found, generated = append(found, more...), append(generated, theirChecks...)
		}
	}
	for _, p := range found {
		covered[p.cluster()] = covered[p.cluster()] || p.isControlPlane()
	}
	for _, p := range found {
		if key := p.cluster(); !covered[key] {
			covered[key], found = true, append(found, pool{
				namespace: key.Namespace, labels: labels.Set{clusterv1.ClusterNameLabel: key.Name, clusterv1.MachineControlPlaneLabel: ""}, replicas: unknownSize, isAssumed: true,
			})
		}
	}
	return found, generated
}

// tiedControlPlanes gives each the Cluster that refers to it, else that of its label, else the only one that its namespace's checks name.
func (all *pools) tiedControlPlanes(checks []check) []pool {
	referrer, only, count := map[types.NamespacedName]string{}, map[string]string{}, map[string]int{}
	for _, cluster := range all.clusters {
		referrer[types.NamespacedName{Namespace: cluster.key.Namespace, Name: cluster.controlPlane}] = cluster.key.Name
	}
	for _, c := range checks {
		if name, found := only[c.mhc.Namespace]; !found {
			only[c.mhc.Namespace] = c.mhc.Spec.ClusterName
		} else if name != c.mhc.Spec.ClusterName {
			only[c.mhc.Namespace] = ""
		}
	}
	for _, p := range all.controlPlanes {
		count[p.namespace]++
	}
	for _, p := range all.controlPlanes {
		cluster := cmp.Or(referrer[types.NamespacedName{Namespace: p.namespace, Name: p.labels[clusterv1.MachineControlPlaneNameLabel]}], p.labels[clusterv1.ClusterNameLabel])
		if cluster == "" && count[p.namespace] == 1 {
			cluster = only[p.namespace]
		}
		p.labels[clusterv1.ClusterNameLabel] = cluster
	}
	return all.controlPlanes
}

// mayBeSelected reports whether a selector could match for some values of the variables, and of the labels that are not shown.
func (p pool) mayBeSelected(selector labels.Selector) bool {
	requirements, _ := selector.Requirements()
	forControlPlane := slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == clusterv1.MachineControlPlaneLabel })
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return !p.mayMeet(r, forControlPlane) })
}

func (p pool) mayMeet(r labels.Requirement, forControlPlane bool) bool {
	written, shown := p.labels.Lookup(r.Key())
	switch {
	case r.Matches(p.labels), hasVariable(r.Key()), strings.Contains(written, "$"):
		return true
	case !shown && strings.Contains(r.Key(), clusterAPI+"/"):
		return p.generates(r.Key())
	case !shown:
		return p.hasOtherLabels || p.isAssumed && forControlPlane
	}
	// Two values with the same variables differ whatever those are.
	return slices.ContainsFunc(r.ValuesUnsorted(), func(wanted string) bool {
		return !slices.Equal(standInPattern.FindAllString(wanted, -1), standInPattern.FindAllString(written, -1))
	})
}

func (p pool) generates(key string) bool {
	if p.isControlPlane() != (key == clusterv1.MachineControlPlaneNameLabel) {
		return false
	}
	named := key == clusterv1.MachineDeploymentNameLabel || key == clusterv1.MachinePoolNameLabel
	return slices.Contains(generatedLabels, key) && (!named || p.labels.Has(clusterv1.ClusterTopologyOwnedLabel))
}
