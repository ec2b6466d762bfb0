package lint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKustomizationThatMayChangeACheckIsNeverPassedInSilence(t *testing.T) {
	// As it is written, this gets a warning that 20% rounds down to 0.
	tooSmall := "---\n" + selecting("pool: small", "20%") + smallPool
	cases := map[string][]string{}
	for _, overlay := range []string{
		"{kind: Kustomization, patches: [{target: {name: a}, patch: '[]'}]}",
		"{kind: Kustomization, patches: [{target: {kind: Machine.*}, path: p.json}]}",
		"{kind: Kustomization, replicas: [{name: md, count: 10}]}",
		"{kind: Kustomization, namePrefix: prod-}",
		"{kind: Kustomization, components: [../slow]}",
		"{kind: Kustomization, commonAnnotations: {cluster.x-k8s.io/paused: ''}}",
		"{kind: Kustomization, namespace: dev}\n---\n" + strings.Replace(policy, "name: p", "name: p, namespace: dev", 1),
		"{kind: Kustomization, spec: {postBuild: {substitute: {LIMIT: '0'}}}}",
		"{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {kustomize: {nameSuffix: -a}}}}",
		"{apiVersion: builtin, kind: PrefixSuffixTransformer, prefix: a-}",
		"{source: {kind: ConfigMap}, targets: [{select: {name: a}}]}",
		"{kind: Kustomization, namespace: dev}\n---\n{kind: Kustomization, spec: {targetNamespace: prod}}",
		"{kind: Kustomization, namespace: dev}\n" + strings.Replace(smallPool, "name: md", "name: more, namespace: dev", 1),
	} {
		cases[overlay+"\n"+tooSmall] = []string{"1 warning", "not applied"}
	}
	cases["{kind: Kustomization, namespace: dev, resources: [a], metadata: {labels: {a: b}}, spec: {}}\n"+tooSmall] = []string{"9 warning", "rounds down"}
	cases["{kind: Kustomization, namespace: dev, resources: [a], images: [{name: a}]}\n"+tooSmall] = []string{"9 warning", "rounds down"}
	wantOneFinding(t, cases)

	var l Linter
	l.Add("f", strings.NewReader("{kind: Kustomization, namePrefix: prod-}\n"))
	if found := l.Finish().Findings; len(found) != 1 {
		t.Errorf("without its base, an overlay has the findings %+v", found)
	}
}

func TestANamespaceForOnlyAPartOfTheInputIsToldOf(t *testing.T) {
	var l Linter
	l.Add("check.yaml", strings.NewReader(newer+selector))
	l.Add("policies/p.yaml", strings.NewReader(policy))
	l.Add("policies/kustomization.yaml", strings.NewReader("{namespace: other, resources: [p.yaml]}"))
	if found := l.Finish().Findings; len(found) != 1 || !strings.Contains(found[0].Message, "not applied") {
		t.Errorf("the findings are %+v", found)
	}
}

func TestAPatchThatIsNamedInAnotherWayIsNoError(t *testing.T) {
	var l Linter
	l.Add("transformer.yaml", strings.NewReader("{apiVersion: builtin, kind: PatchStrategicMergeTransformer, paths: [a.yaml]}"))
	l.Add("a.yaml", strings.NewReader(strings.Replace(older, "clusterName: demo", "maxUnhealthy: 1", 1)))
	l.AddPatch("b.yaml", strings.NewReader("{apiVersion: v1, kind: MachineHealthCheck, metadata: {name: any}, spec: {maxUnhealthy: 1}}"))
	if report := l.Finish(); report.Checked != 0 || report.PassedOver != 2 || report.Count(Error) > 0 {
		t.Errorf("the report is %+v", report)
	}
}

func TestAPatchWithATargetAndAFileIsPassedOverOnce(t *testing.T) {
	var l Linter
	l.Add("prod/kustomization.yaml", strings.NewReader("patches:\n- {path: ./a.yaml, target: {kind: MachineHealthCheck}}\n- {path: b.json, target: {kind: MachineHealthCheck}}\n"))
	l.AddPatch("./prod/a.yaml", strings.NewReader(newer))
	l.AddPatch("./prod/b.json", strings.NewReader(`[{"op": "remove", "path": "/spec/remediation"}]`))
	if report := l.Finish(); report.PassedOver != 2 || len(report.Findings) != 2 || report.Findings[1].Line != 3 {
		t.Errorf("the report is %+v", report)
	}
}

func TestAFileThatAKustomizationNamesAsAPatchLacksNoField(t *testing.T) {
	dir := t.TempDir()
	kustomization := "resources: [whole.yaml]\npatches: [{path: patches/new.yaml}]\npatchesStrategicMerge: [old.yaml]\n"
	if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600); err != nil {
		t.Fatal(err)
	}
	var patches Patches
	for file, want := range map[string]bool{"patches/new.yaml": true, "old.yaml": true, "whole.yaml": false} {
		if patches.Has(filepath.Join(dir, file)) != want {
			t.Errorf("%s is a patch: %t", file, !want)
		}
	}

	var l Linter
	l.AddPatch("f", strings.NewReader(older+"  maxUnhealty: 1\n"))
	if found := l.Finish().Findings; len(found) != 2 || !strings.Contains(found[0].Message, "kustomize patch") || !strings.Contains(found[1].Message, "write maxUnhealthy") {
		t.Errorf("the findings are %+v", found)
	}
}
