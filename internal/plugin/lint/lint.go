// Package lint finds mistakes in health checks and policies, without a cluster.
package lint

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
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

	// isDoubt is true when it tells of something that may change any check.
	passesOver, isDoubt bool
}

// Report is the result of a run.
type Report struct {
	// Checked counts health checks and policies.
	Checked int `json:"checked"`
	// PassedOver counts those that could not be checked, or only in part. Each has a finding.
	PassedOver int `json:"passedOver"`
	// PoolsPassedOver is true when checks were not compared with the pools, which some file may change unseen.
	PoolsPassedOver bool      `json:"poolsPassedOver,omitempty"`
	Findings        []Finding `json:"findings"`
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
	report    Report
	variables variables
	checks    []check
	// classChecks are those of ClusterClasses, which select nothing by themselves.
	classChecks []check
	// partialChecks may lack any field, so only their limits are read.
	partialChecks []check
	// specs are those of all checks and policies.
	specs    []value
	pools    pools
	policies policies
	overlays overlays
}

// Add lints one file.
func (l *Linter) Add(file string, content io.Reader) {
	if data, ok := l.textOf(file, content); ok {
		l.add(document{linter: l, file: file}, data)
	}
}

// AddIfManifest takes a JSON file that may be another tool's, with comments or no object.
func (l *Linter) AddIfManifest(file string, content io.Reader) {
	if data, ok := l.textOf(file, content); ok && (manifestInText.Match(data) || kindInText.Match(data)) {
		l.add(document{linter: l, file: file}, data)
	}
}

// AddPatch lints a file that kustomize lays over others. With a target, its own version is not read.
func (l *Linter) AddPatch(file string, content io.Reader, target *Target) {
	if data, ok := l.textOf(file, content); ok {
		l.add(document{linter: l, file: file, isPatch: true, target: target}, data)
	}
}

// AddTemplate takes a file of which IsTemplate is true, and which may be anything.
func (l *Linter) AddTemplate(file string, content io.Reader) {
	data, _ := l.textOf(file, content)
	at := kindInText.FindIndex(data)
	if at == nil {
		if !bytes.Contains(data, []byte(clusterAPI)) {
			return
		}
		at = embeddedInText.FindIndex(data)
	}
	if at != nil {
		why := whyUnrendered(data)
		if why == "" {
			l.add(document{linter: l, file: file}, data)
			return
		}
		l.passOver(file, lineAt(data, at[0]), Warning, cmp.Or(renderByExtension[extensionOf(file)], why))
	}
	l.pools.someAreUnread = true
}

// SkipFolder tells of a link to one.
func (l *Linter) SkipFolder(link string) {
	l.note(Finding{File: link, Line: 1, Severity: Warning, Message: "this link to a folder is not followed: pass it with another -f, if it has manifests", isDoubt: true})
}

func (l *Linter) textOf(file string, content io.Reader) ([]byte, bool) {
	data, refused := readText(content)
	if refused != nil {
		l.refuse(file, *refused)
	}
	return data, refused == nil
}

func (l *Linter) refuse(file string, why refusal) {
	l.pools.someAreUnread = true
	l.note(Finding{File: file, Line: why.line, Severity: Error, Message: why.message})
}

func (l *Linter) add(of document, data []byte) {
	objects, refused := read(data, &l.variables)
	for _, node := range objects {
		l.object(new(of), node)
	}
	if refused != nil {
		l.refuse(of.file, *refused)
	} else if len(objects) == 0 {
		l.note(Finding{File: of.file, Line: 1, Severity: Warning, Message: "it holds no object: check whatever made it"})
	}
}

// Finish compares what the files hold with one another, and returns all findings in order.
func (l *Linter) Finish() Report {
	return l.finish(l.pools.resolve(l.checks))
}

func (l *Linter) finish(all []pool, generated []check) Report {
	l.passOverPatches()
	l.doubtOverlays()
	l.compare(all, generated)
	slices.SortStableFunc(l.report.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field))
	})
	// A ClusterClass's check is judged for each Cluster.
	l.report.Findings = slices.Compact(append([]Finding{}, l.report.Findings...))
	return l.report
}

func (l *Linter) note(finding Finding) {
	finding.Field, finding.Message = text.Line(l.variables.asWritten(finding.Field), 200), text.Line(l.variables.asWritten(finding.Message), 600)
	l.report.Findings = append(l.report.Findings, finding)
}

// passOver says why a check or a policy is not checked, or not in full.
func (l *Linter) passOver(file string, line int, severity Severity, why string) {
	l.report.PassedOver++
	l.note(Finding{File: file, Line: line, Severity: severity, Message: why, passesOver: true})
}
