package lint

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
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
		"{kind: Kustomization, NamePrefix: prod-}",
		"{kind: Kustomization, patchesJSON6902: [{path: p.json}]}",
		"{kind: Kustomization, components: [../slow]}",
		"{kind: Kustomization, commonAnnotations: {cluster.x-k8s.io/paused: ''}}",
		"{kind: Kustomization, spec: {postBuild: {substitute: {LIMIT: '0'}}}}",
		"{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {kustomize: {nameSuffix: -a}}}}",
		"{apiVersion: builtin, kind: PrefixSuffixTransformer, prefix: a-}",
		"{source: {kind: ConfigMap}, targets: [{select: {name: a}}]}",
	} {
		cases[overlay+"\n"+tooSmall] = []string{"1 warning", "not applied"}
	}
	cases["{kind: Kustomization, resources: [a], metadata: {labels: {a: b}}, spec: {}}\n"+tooSmall] = []string{"9 warning", "rounds down"}
	cases["{kind: Kustomization, resources: [a], images: [{name: a}]}\n"+tooSmall] = []string{"9 warning", "rounds down"}
	cases["{kind: Kustomization, Patches: [{Path: p.json, Target: {Kind: MachineHealthCheck}}]}\n"+tooSmall] = []string{"1 warning", "patch to a MachineHealthCheck"}
	wantOneFinding(t, cases)

	var l Linter
	l.Add("f", strings.NewReader("{kind: Kustomization, namePrefix: prod-}\n"))
	if found := l.Finish().Findings; len(found) != 1 {
		t.Errorf("without its base, an overlay has the findings %+v", found)
	}
}

func TestANamespaceIsToldOfAndHidesNoWarningAboutAPool(t *testing.T) {
	for _, overlay := range []string{"{namespace: other, resources: [../base]}", "{Namespace: other}", "{kind: Kustomization, spec: {targetNamespace: other}}"} {
		var l Linter
		l.Add("base/all.yaml", strings.NewReader(selecting("pool: small", "20%")+smallPool))
		l.Add("prod/kustomization.yaml", strings.NewReader(overlay))
		if found := l.Finish().Findings; len(found) != 2 || !strings.Contains(found[0].Message, "rounds down") || !strings.Contains(found[1].Message, "not applied") {
			t.Errorf("the findings are %+v", found)
		}
	}
}

func TestANamespaceMayBringACheckAndItsPoolTogether(t *testing.T) {
	const apart = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: b, namespace: old}, spec: {clusterName: demo, template: {metadata: {labels: {pool: apart}}}}}"
	manifests := "\n---\n" + strings.ReplaceAll(selecting("pool: apart", "1")+smallPool, "metadata: {name:", "metadata: {namespace: new, name:") + "---\n" + apart
	wantOneFinding(t, map[string][]string{
		"{kind: Kustomization, namespace: prod}" + manifests: {"1 warning", "not applied"},
		"{kind: Kustomization}" + manifests:                  {"8 warning", "matches none"},
	})
}

func TestKustomizationsThatMoveNothingHideNoWarningAboutAPool(t *testing.T) {
	var l Linter
	for _, team := range []string{"a", "b"} {
		l.Add(team+"/kustomization.yaml", strings.NewReader("namespace: "+team))
		l.Add(team+"/z.yaml", strings.NewReader(strings.ReplaceAll(selecting("pool: smal", "1")+smallPool, "metadata: {name:", "metadata: {namespace: "+team+", name:")))
	}
	if found := l.Finish().Findings; len(found) != 3 || !strings.Contains(found[1].Message, "matches none") || !strings.Contains(found[2].Message, "matches none") {
		t.Errorf("the findings are %+v", found)
	}
}

func TestOnlyAPatchMayLackItsFieldsAndOnlyOneWithATargetItsVersion(t *testing.T) {
	const anyVersion = "{apiVersion: v1, kind: MachineHealthCheck, metadata: {name: any}, spec: {maxUnhealthy: 1}}"
	var l Linter
	l.Add("a/kustomization.yaml", strings.NewReader("{resources: [whole.yaml], namePrefix: a-}"))
	l.Add("a/whole.yaml", strings.NewReader(strings.Replace(older, "clusterName: demo", "maxUnhealthy: 1", 1)))
	l.AddPatch("b.yaml", strings.NewReader(anyVersion), nil)
	l.AddPatch("c.yaml", strings.NewReader(anyVersion), &Target{})
	report := l.Finish()
	var failed []string
	for _, finding := range report.Findings {
		if finding.Severity == Error {
			failed = append(failed, finding.File)
		}
	}
	if last := report.Findings[len(report.Findings)-1]; !slices.Equal(failed, []string{"a/whole.yaml", "b.yaml"}) || !strings.Contains(last.Message, "no field of this patch is checked") {
		t.Errorf("the report is %+v", report)
	}
}

func TestAPatchWithATargetAndAFileIsPassedOverOnce(t *testing.T) {
	var l Linter
	l.Add("prod/kustomization.yaml", strings.NewReader("patches:\n- {path: ./a.yaml, target: {kind: MachineHealthCheck}}\n- {path: b.json, target: {kind: MachineHealthCheck}}\n"))
	l.AddPatch("./prod/a.yaml", strings.NewReader(newer), &Target{})
	l.AddPatch("./prod/b.json", strings.NewReader(`[{"op": "remove", "path": "/spec/remediation"}]`), &Target{})
	if report := l.Finish(); report.PassedOver != 2 || len(report.Findings) != 2 || report.Findings[1].Line != 3 {
		t.Errorf("the report is %+v", report)
	}
}

func TestAFileThatAKustomizationNamesAsAPatchLacksNoField(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"kustomization.yaml":        "resources: [whole.yaml]\npatches: [bare.yaml, {path: patches/new.yaml}]\npatchesstrategicmerge: [old.yaml]\nnamespace: a\nnamespace: b\ntransformers: [one.yaml, many.yaml, folder, '{path: inline.yaml}']\n",
		"folder/kustomization.yaml": "resources: [t.yaml, .]",
		"patches/kustomization.yml": "\xff\xfe" + strings.Join(strings.Split("patches:\r\n- path: wide.yaml\r\n", ""), "\x00") + "\x00",
		"folder/t.yaml":             "{apiVersion: builtin, kind: PatchTransformer, path: of-folder.yaml}",
		"one.yaml":                  "{apiVersion: builtin, kind: PatchTransformer, path: aimed.yaml, target: {name: a}}",
		"many.yaml":                 "{apiVersion: builtin, kind: LabelTransformer}\n---\n{apiVersion: builtin, kind: PatchStrategicMergeTransformer, paths: [merged.yaml]}",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700), os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for file, want := range map[string]bool{"patches/new.yaml": true, "old.yaml": true, "bare.yaml": true, "patches/wide.yaml": true, "aimed.yaml": true, "merged.yaml": true, "inline.yaml": true, "of-folder.yaml": true, "folder/t.yaml": false, "one.yaml": false, "whole.yaml": false} {
		path := filepath.Join(dir, file)
		if target, found := PatchesAmong([]string{path})[path]; found != want || (target != nil) != (file == "aimed.yaml") {
			t.Errorf("%s is a patch: %t, with the target %v", file, found, target)
		}
	}

	var l Linter
	l.AddPatch("f", strings.NewReader(older+"  maxUnhealty: 1\n  selector: {matchLabels: {removed: null}}\n"), nil)
	if found := l.Finish().Findings; len(found) != 2 || !strings.Contains(found[0].Message, "kustomize patch") || !strings.Contains(found[1].Message, "write maxUnhealthy") {
		t.Errorf("the findings are %+v", found)
	}
}

func TestALimitOf0InAPatchGetsItsWarningUnlessAPolicyMayObserve(t *testing.T) {
	canary := strings.NewReplacer("{}", "{matchLabels: {tier: canary}}")
	for beside, warns := range map[string]bool{
		policy: true,
		canary.Replace(policy) + "  mode: Observe\n":            false,
		canary.Replace(fleet) + "  defaults: {mode: Observe}\n": false,
	} {
		var l Linter
		l.Add("policy", strings.NewReader(beside))
		l.AddPatch("f", strings.NewReader(strings.Replace(older, "clusterName: demo", "maxUnhealthy: 0", 1)), nil)
		if found := l.Finish().Findings; strings.Contains(found[len(found)-1].Message, "repairs nothing") != warns {
			t.Errorf("beside\n%s\nthe findings are %+v", beside, found)
		}
	}
}

func TestAPatchIsKnownThroughALink(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(
		os.MkdirAll("site/prod/patches", 0o700), os.WriteFile("site/prod/patches/a.yaml", nil, 0o600), os.WriteFile("site/prod/b.yaml", nil, 0o600),
		os.WriteFile("site/prod/kustomization.yaml", []byte("patches: [{path: patches/a.yaml}, {path: linked.yaml}]"), 0o600),
		os.Symlink("site/prod/patches", "folder"), os.Symlink("site/prod/patches/a.yaml", "file.yaml"), os.Symlink("b.yaml", "site/prod/linked.yaml"),
	); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"folder/a.yaml", "file.yaml", "site/prod/linked.yaml", "site/prod/b.yaml"} {
		if _, found := PatchesAmong([]string{file})[file]; !found {
			t.Errorf("%s is taken for a whole manifest", file)
		}
	}
}
