package lint

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
)

const (
	clusterAPI  = "cluster.x-k8s.io"
	checkKind   = "MachineHealthCheck"
	policyKind  = "RemediationPolicy"
	fleetKind   = "FleetRemediationPolicy"
	clusterKind = "Cluster"
	classKind   = "ClusterClass"

	renderOverlay = "to check all of it, render the overlay first, as in `kubectl kustomize DIR | kubectl mhc lint -f -`"
)

var (
	judgedKinds = []string{checkKind, policyKind, fleetKind}
	groups      = map[string]string{checkKind: clusterAPI, clusterKind: clusterAPI, classKind: clusterAPI, policyKind: v1beta1.GroupVersion.Group, fleetKind: v1beta1.GroupVersion.Group}
)

// object tells by its kind what to do with one.
func (l *Linter) object(d *document, source object) {
	if line := source.secondObject(); line > 0 {
		l.note(Finding{File: d.file, Line: line, Severity: Error, Message: runTogether})
		return
	}
	if key := source.pastedKey(); key != nil {
		l.refuse(d.file, refusal{source.linesBefore + key.Line, pastedSpace})
		return
	}
	kind, apiVersion := source.field("kind"), apiVersionOf(source)
	group, version, _ := strings.Cut(apiVersion, "/")
	meant := pitfall.Nearest(kind, judgedKinds)
	switch key := source.miscased(); {
	case key != nil:
		l.passOver(d.file, source.linesBefore+key.Line, Error, "there is no field "+key.Value+", so this is not checked: write apiVersion and kind in just these letters")
		return
	case isKustomization(d.file, source):
		l.kustomization(d.file, source)
		return
	case kind == "" && source.has("op"):
		l.operation(d, source)
		return
	case isPool(group, kind), group == groups[kind] && group != "":
	case meant != "" && (version == "" || strings.Contains(group, "k8s.io")):
	case kind == "" && strings.HasSuffix(group, clusterAPI):
	case kind == policyKind || kind == fleetKind:
		l.passOver(d.file, source.line(), Warning, "this "+kind+" of "+apiVersion+" is not checked: ours are of "+v1beta1.GroupVersion.String())
		return
	case kind == checkKind || hasVariable(kind) && strings.HasSuffix(group, clusterAPI):
		// OpenShift has a MachineHealthCheck of its own.
		l.passOver(d.file, source.line(), Warning, "this "+kind+" of "+apiVersion+" is not checked: only the health checks of Cluster API are")
		return
	default:
		wrapped(source.node, func(inner string, line int) {
			l.passOver(d.file, source.linesBefore+line, Warning, "this "+inner+" is inside another object, and so is not checked: lint what is applied in the end")
		})
		return
	}
	if l.isReadable(d, source, meant != "") {
		l.load(d, source, kind, apiVersion, meant)
	}
}

// apiVersionOf tells by its fields which version an object has, if a variable hides that.
func apiVersionOf(source object) string {
	written, group := source.field("apiVersion"), groups[source.field("kind")]
	switch {
	case !hasVariable(written) || group == "" || !slices.Contains(judgedKinds, source.field("kind")) && !strings.HasPrefix(written, group+"/"):
		return written
	case group != clusterAPI:
		return v1beta1.GroupVersion.String()
	}
	older := layouts["v1beta1"]
	if !hasKey(source.node, "checks") && !hasKey(source.node, "classRef") && !hasKey(source.node, "templateRef") &&
		(source.field("kind") != checkKind || slices.ContainsFunc(older.paths(), func(field string) bool { return hasKey(source.node, field) })) {
		return clusterAPI + "/v1beta1"
	}
	return clusterAPI + "/v1beta2"
}

func hasEmbeddedCheck(source object) bool {
	return hasKey(source.node, layouts["v1beta1"].embedded) || hasKey(source.node, layouts["v1beta2"].embedded)
}

// isReadable also says which parts of a check or a policy are missing. Of other objects it says so only if they have health checks.
func (l *Linter) isReadable(d *document, source object, isJudged bool) bool {
	passOver := func(line int, severity Severity, why string) {
		if isJudged || hasEmbeddedCheck(source) {
			l.passOver(d.file, line, severity, why)
		}
	}
	source.block = cmp.Or(source.block, source.variableForBlock(source.node))
	// Such a block may be one more pool of a topology.
	l.pools.someAreUnread = l.pools.someAreUnread || source.block > 0 && source.field("kind") == clusterKind && hasKey(source.node, "topology")
	switch {
	case source.ytt > 0:
		passOver(source.ytt, Error, notRendered("ytt", "ytt -f DIR"))
		l.pools.someAreUnread = true
		return false
	case hasKey(source.node, "$patch"):
		passOver(source.line(), Warning, "this is a kustomize patch, and is not checked: "+renderOverlay)
		l.pools.someAreUnread = true
		return false
	case d.isPatch:
		passOver(source.line(), Warning, "this is a kustomize patch, so only the fields that it has are checked: "+renderOverlay)
	case source.block > 0:
		passOver(source.block, Warning, "this variable stands for a block of YAML, which is not checked: to check it, lint the output of `clusterctl generate`")
	}
	d.isPartial = d.isPatch || source.block > 0
	return true
}

func (l *Linter) load(d *document, source object, kind, apiVersion, meant string) {
	group, version, _ := strings.Cut(apiVersion, "/")
	root, ok := d.load(source)
	switch {
	case !ok:
	case isPool(group, kind):
		l.pools.add(root, kind)
	case kind == "":
		root.fail("the object has no kind: add one")
	case groups[kind] == "":
		root.at("kind").fail("there is no kind %s: write %s", kind, meant)
	case d.target != nil && (group != groups[kind] || !served(kind, version)):
		root.at("apiVersion").warn("no %s is served as %q, so no field of this patch is checked: write the version of its target", kind, apiVersion)
	case group != groups[kind] || !served(kind, version):
		remedy := clusterAPI + "/v1beta2"
		if groups[kind] != clusterAPI {
			remedy = v1beta1.GroupVersion.String()
		}
		root.at("apiVersion").fail("no %s is served as %q: use %s", kind, apiVersion, remedy)
	case slices.Contains(judgedKinds, kind):
		l.judge(root, kind, version)
	default:
		l.judgeEmbedded(root, kind, version)
	}
}

func (l *Linter) judge(root value, kind, version string) {
	spec := root.at("spec")
	if slices.ContainsFunc([]string{"metadata.name", "metadata.namespace", "metadata.labels", "spec"}, func(path string) bool { return unrendered(root.at(path)) }) {
		l.report.PassedOver++
		return
	}
	if !root.isPartial {
		l.report.Checked++
	}
	l.specs = append(l.specs, spec)
	lintVariables(root)
	lintEnvelope(root, kind)
	switch {
	case root.isPartial:
	case !spec.present():
		spec.fail("the %s has no spec: add one", kind)
	case kind == checkKind && !spec.at("clusterName").present() && !spec.at("selector").present():
		spec.fail("it has neither clusterName nor selector: add them. If this is a kustomize patch, %s", renderOverlay)
		root.isPartial = true
	}
	lintSelectorLabels(spec)
	if kind == checkKind {
		lintChecks(spec, layouts[version])
		l.addCheck(root, layouts[version])
	}
	validate(spec, kind, version)
	switch {
	case root.isPatch:
	case kind == policyKind:
		l.policies.add(root)
	case kind == fleetKind:
		l.policies.addOfFleet(root)
	}
}

// judgeEmbedded takes a Cluster or a ClusterClass.
func (l *Linter) judgeEmbedded(root value, kind, version string) {
	holder, names := root.at("spec"), layouts[version]
	if kind == clusterKind {
		holder = holder.at("topology")
		l.policies.addCluster(root)
	}
	l.pools.addTopology(root, kind, names)
	for _, pool := range append(holder.at("workers.machineDeployments").items(), holder.at("controlPlane")) {
		lintMaxInFlight(pool)
		switch embedded := pool.at(names.embedded); {
		case !embedded.present():
		case unrendered(embedded):
			l.report.PassedOver++
		default:
			lintVariables(embedded)
			if lintChecks(embedded, names); !root.isPartial {
				l.report.Checked++
			}
			if l.specs = append(l.specs, embedded); kind == classKind {
				l.classChecks = append(l.classChecks, classCheck(root, pool, names))
			}
		}
	}
	validate(root.at("spec"), kind, version)
}
