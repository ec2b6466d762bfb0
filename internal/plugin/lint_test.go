package plugin

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAJSONPatchToACheckIsToldOfOnceWithOrWithoutItsKustomization(t *testing.T) {
	for _, field := range []string{"patches", "patchesJson6902"} {
		t.Chdir(t.TempDir())
		const patch = "- {op: remove, path: /spec/remediation}\n- {op: remove, path: /spec/checks}\n"
		writeFiles(t, map[string]string{
			"kustomization.yaml": field + ": [{path: a.yaml, target: {kind: MachineHealthCheck}}, {path: b.yaml, target: {kind: MachineDeployment}}]", "a.yaml": patch, "b.yaml": patch,
		})
		for _, line := range []string{"lint -f a.yaml b.yaml", "lint -f ."} {
			if stdout, _, _ := runLine(t, line); !strings.Contains(stdout, "patch to a MachineHealthCheck") || !strings.Contains(stdout, "Passed over: 1. Errors: 0. Warnings: 1.") {
				t.Errorf("with %s, %s says:\n%s", field, line, stdout)
			}
		}
	}
}

func TestAJSONPatchToACheckIsKnownByItsPathOrByAnyOfItsTargets(t *testing.T) {
	for _, test := range []struct {
		patches, path string
		isToldOf      bool
	}{
		{"{path: a.yaml, target: {name: workers}}", "/spec/maxUnhealthy", true},
		{"{path: a.yaml, target: {labelSelector: a=b}}", "/spec/remediation/triggerIf", true},
		{"", "/spec/checks/unhealthyNodeConditions/0", true},
		{"{path: a.yaml, target: {kind: MachineHealthCheck}}, {path: a.yaml, target: {kind: MachineDeployment}}", "/metadata/labels", true},
		{"{path: a.yaml, target: {name: workers}}", "/spec/remediation/maxInFlight", false},
		{"{path: a.yaml, target: {kind: Probe}}", "/spec/checks", false},
	} {
		t.Chdir(t.TempDir())
		writeFiles(t, map[string]string{"kustomization.yaml": "patches: [" + test.patches + "]", "a.yaml": "- {op: remove, path: " + test.path + "}"})
		if stdout, _, _ := runLine(t, "lint -f a.yaml"); strings.Contains(stdout, "patch to a MachineHealthCheck") != test.isToldOf {
			t.Errorf("with %+v, lint says:\n%s", test, stdout)
		}
	}
}

func TestTheJSONOfOtherToolsInAFolderIsNoError(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, map[string]string{
		"a.yaml": replayCheck, ".vscode/tasks.json": "{\n // a comment\n \"kind\": \"build\", \"a\" 1\n}", "empty.json": "[]",
		"tsconfig.json": `{"exclude": ["**/*.spec.ts"] /* a: b */}`, "arm.json": `{"apiVersion": "2023-01-01" /* a: b */}`,
		"broken.json": `{"apiVersion": "cluster.x-k8s.io/v1beta2" "kind": "MachineDeployment"}`, "short.json": `{"kind": "MachineHealthCheck"}`,
	})
	stdout, _, _ := runLine(t, "lint -f .")
	if !strings.Contains(stdout, "broken.json:1: error") || !strings.Contains(stdout, "short.json:1: error") || !strings.Contains(stdout, "Errors: 2. Warnings: 0.") {
		t.Errorf("lint says:\n%s", stdout)
	}
	if stdout, _, _ := runLine(t, "lint -f .vscode/tasks.json"); !strings.Contains(stdout, "Errors: 1.") {
		t.Errorf("of a file that is named, lint says:\n%s", stdout)
	}
}

func TestLintAndReplayTellOfWhatAFolderMayHide(t *testing.T) {
	const check = "apiVersion: API\nkind: MachineHealthCheck\nmetadata: {name: workers}\n"
	patch := strings.Replace(check, "API", "cluster.x-k8s.io/v1beta2", 1)
	for want, files := range map[string]map[string]string{
		"Kustomization:1: warning: this kustomization is not applied": {"Kustomization": "namePrefix: a-"},
		"limit.patch:1: warning: this is a kustomize patch":           {"kustomization.yaml": "patches: [{path: limit.patch}]", "limit.patch": patch},
		"b.yaml:1: warning: this is a kustomize patch":                {"z/kustomization.yaml": "patches: [{path: ../b.yaml}]", "b.yaml": patch + "spec: {}"},
		"not been rendered (Jinja)":                                   {"b.j2": strings.Replace(check, "API", "{{ api }}", 1)},
		"not been rendered (ERB)":                                     {"b.erb": "<% limit = '40%'\n%>\n" + patch + "spec: {a: '{{ b }}'}"},
		"b.erb:2: warning: this is a template":                        {"b.erb": patch + "spec: <%= spec %>"},
		"not been rendered (Terraform)":                               {"b.tftpl": patch + "spec: ${yamlencode({\n  a = \"${b}\"\n})}"},
		"linked:1: warning: this link to a folder is not followed":    nil,
	} {
		t.Run(want, func(t *testing.T) {
			t.Chdir(t.TempDir())
			writeFiles(t, map[string]string{"a.yaml": replayCheck, "faults.csv": faultsOf("a 0 60")})
			writeFiles(t, files)
			if files == nil {
				if err := os.Symlink(filepath.Dir(t.TempDir()), "linked"); err != nil {
					t.Fatal(err)
				}
			}
			if stdout, _, _ := runLine(t, "lint -f ."); !strings.Contains(stdout, want) {
				t.Errorf("lint says:\n%s", stdout)
			}
			if _, stderr, _ := runLine(t, "replay -f . --faults faults.csv --machines 10"); !strings.Contains(stderr, want) {
				t.Errorf("replay says:\n%s", stderr)
			}
		})
	}
}
