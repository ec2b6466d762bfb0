// Package lint finds mistakes in health checks and policies, without a cluster.
package lint

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

const (
	clusterAPI = "cluster.x-k8s.io"
	checkKind  = "MachineHealthCheck"
	policyKind = "RemediationPolicy"
	fleetKind  = "FleetRemediationPolicy"
)

// Severity tells whether a finding fails the run.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one mistake. Its Message gives the cause and then the remedy.
type Finding struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Severity Severity `json:"severity"`
	Field    string   `json:"field,omitempty"`
	Message  string   `json:"message"`
}

// Report is the result of a run.
type Report struct {
	// Checked counts health checks and policies.
	Checked  int       `json:"checked"`
	Findings []Finding `json:"findings"`
}

// Count returns the number of findings of one severity.
func (r Report) Count(severity Severity) int {
	count := 0
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

// Linter collects files, because a check may overlap one in another file. The zero value is ready.
type Linter struct {
	report   Report
	checks   []check
	pools    []pool
	policies policies
}

// Add lints one file.
func (l *Linter) Add(file string, content io.Reader) {
	objects, refusal := read(content)
	for _, node := range objects {
		l.object(&document{linter: l, file: file}, node)
	}
	if len(objects) == 0 && refusal == nil {
		l.note(Finding{File: file, Line: 1, Severity: Warning, Message: "it holds no object: check whatever made it"})
	}
	if refusal != nil {
		l.note(Finding{File: file, Line: refusal.line, Severity: Error, Message: refusal.message})
	}
}

// Finish compares what the files hold with one another, and returns all findings in order.
func (l *Linter) Finish() Report {
	l.compare()
	slices.SortStableFunc(l.report.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field))
	})
	l.report.Findings = append([]Finding{}, l.report.Findings...)
	return l.report
}

func (l *Linter) note(finding Finding) {
	finding.Field, finding.Message = text.Line(finding.Field, 200), text.Line(finding.Message, 600)
	l.report.Findings = append(l.report.Findings, finding)
}

func (l *Linter) object(d *document, source object) {
	kind, apiVersion := source.field("kind"), source.field("apiVersion")
	group, version, _ := strings.Cut(apiVersion, "/")
	ours := map[string]string{checkKind: clusterAPI, "Cluster": clusterAPI, "ClusterClass": clusterAPI, policyKind: v1beta1.GroupVersion.Group, fleetKind: v1beta1.GroupVersion.Group}
	isPool := kind == "MachineDeployment" && group == clusterAPI || group == "controlplane."+clusterAPI && strings.HasSuffix(kind, "ControlPlane")
	meant := pitfall.Nearest(kind, []string{checkKind, policyKind, fleetKind})
	switch {
	case isPool, group == ours[kind] && group != "":
	// OpenShift has a MachineHealthCheck of its own, in another group.
	case meant != "" && (version == "" || strings.Contains(group, "k8s.io")):
	case kind == "" && source.has("apiVersion") && strings.HasSuffix(group, clusterAPI):
	default:
		return
	}

	root, ok := d.load(source)
	switch {
	case !ok:
	case isPool:
		l.addPool(root, kind)
	case kind == "":
		root.fail("the object has no kind: add one")
	case ours[kind] == "":
		root.at("kind").fail("there is no kind %s: write %s", kind, meant)
	case group != ours[kind] || !served(kind, version):
		remedy := clusterAPI + "/v1beta2"
		if ours[kind] != clusterAPI {
			remedy = v1beta1.GroupVersion.String()
		}
		root.at("apiVersion").fail("no %s is served as %q: use %s", kind, apiVersion, remedy)
	default:
		l.served(root, kind, version)
	}
}

func (l *Linter) served(root value, kind, version string) {
	spec := root.at("spec")
	if kind == checkKind || kind == policyKind || kind == fleetKind {
		if unrendered(root.at("metadata.name")) || unrendered(spec) {
			return
		}
		l.report.Checked++
		if root.at("metadata.name").text() == "" && root.at("metadata.generateName").text() == "" {
			root.at("metadata.name").fail("the %s has no name: give it one, as a string", kind)
		}
		if !spec.present() {
			spec.fail("the %s has no spec: add one", kind)
		}
	}
	switch kind {
	case checkKind:
		lintChecks(spec, layouts[version])
		l.addCheck(root, layouts[version])
	case policyKind:
		defer l.policies.add(root)
	case fleetKind:
		defer l.policies.addOfFleet(root)
	default:
		if kind == "Cluster" {
			l.policies.addCluster(root)
		}
		for _, embedded := range embeddedChecks(spec, kind, layouts[version]) {
			if l.report.Checked++; !unrendered(embedded) {
				lintChecks(embedded, layouts[version])
			}
		}
	}
	if err := validate(spec, kind, version); err != nil {
		spec.fail("it cannot be validated: %v", err)
	}
}

func embeddedChecks(spec value, kind string, names layout) []value {
	if kind == "Cluster" {
		spec = spec.at("topology")
	}
	var found []value
	for _, holder := range append(spec.at("workers.machineDeployments").items(), spec.at("controlPlane")) {
		if embedded := holder.at(names.embedded); embedded.present() {
			found = append(found, embedded)
		}
	}
	return found
}
