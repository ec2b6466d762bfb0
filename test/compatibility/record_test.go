//go:build record

package compatibility

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

var releaseName = flag.String("release", "", "Name of the folder under testdata/releases in which to record this checkout.")

// TestRecord is run once for each release. The chart's values are written by hand.
func TestRecord(t *testing.T) {
	if *releaseName == "" {
		t.Fatal("name the release with -release")
	}
	r := release(sandbox.Root("test", "compatibility", "testdata", "releases", *releaseName))
	for file, list := range offers {
		write(t, r.path(file), strings.Join(list(t), "\n")+"\n")
	}
	for _, dir := range append(glob(t, sandbox.Root("api", "*")), glob(t, sandbox.Root("pkg", "*"))...) {
		write(t, r.path("go", declarationsFile(module+strings.TrimPrefix(dir, sandbox.Root()))), exportedDeclarations(t, dir))
	}
	for _, file := range glob(t, sandbox.Root("config", "crd", "bases", "*")) {
		crd := readCRD(t, file)
		dropDescriptions(crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
		encoded, err := yaml.Marshal(crd)
		must(t, err)
		write(t, r.path("crds", filepath.Base(file)), string(encoded))
	}
	for name, s := range situations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.Real(t, box)
			s.arrange(w)
			w.Kill()
			write(t, r.path("objects", name+".yaml"), dump(w))
			if len(s.commands) == 0 {
				return
			}
			w = loadForPlugin(t, r, name)
			outputs := map[string]any{}
			for _, line := range s.commands {
				outputs[line] = pluginOutput(w, line)
			}
			encoded, err := json.MarshalIndent(outputs, "", " ")
			must(t, err)
			write(t, r.path("output", name+".json"), string(encoded)+"\n")
		})
	}
}

func write(t *testing.T, file, content string) {
	must(t, os.MkdirAll(filepath.Dir(file), 0o755))
	must(t, os.WriteFile(file, []byte(content), 0o644))
}

func dropDescriptions(schema *apiextensionsv1.JSONSchemaProps) {
	schema.Description = ""
	for name, field := range schema.Properties {
		dropDescriptions(&field)
		schema.Properties[name] = field
	}
	if schema.Items != nil {
		dropDescriptions(schema.Items.Schema)
	}
}

// exportedDeclarations returns a package as one Go file without function bodies.
func exportedDeclarations(t *testing.T, dir string) string {
	files, imports := token.NewFileSet(), map[string]string{}
	var body bytes.Buffer
	for _, source := range glob(t, filepath.Join(dir, "*.go")) {
		file, err := parser.ParseFile(files, source, nil, 0)
		must(t, err)
		for _, spec := range file.Imports {
			name := path.Base(strings.Trim(spec.Path.Value, `"`))
			if spec.Name != nil {
				name = spec.Name.Name
			}
			imports[name] = spec.Path.Value
		}
		if strings.HasSuffix(source, "_test.go") || !ast.FileExports(file) {
			continue
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				if function.Body = nil; function.Recv != nil && !ast.IsExported(strings.TrimPrefix(printed(t, files, function.Recv.List[0].Type), "*")) {
					continue
				}
			}
			body.WriteString("\n" + printed(t, files, declaration) + "\n")
		}
	}
	header := "package " + filepath.Base(dir) + "\n\n"
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		if regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\.[A-Z]`).Match(body.Bytes()) {
			header += fmt.Sprintf("import %s %s\n", name, imports[name])
		}
	}
	return header + body.String()
}

func printed(t *testing.T, files *token.FileSet, node ast.Node) string {
	var text strings.Builder
	must(t, format.Node(&text, files, node))
	return text.String()
}

// dump returns a World's objects in the order that load needs.
func dump(w *rig.World) string {
	text := "# Stored at " + time.Now().UTC().Format(time.RFC3339) + ".\n"
	for _, kind := range []string{"Node", rig.Pool, rig.RequestKind + "Template", rig.Machine, rig.Check, rig.Policy, rig.Record, rig.RequestKind} {
		list, server := &unstructured.UnstructuredList{}, w.Management
		if list.SetGroupVersionKind(w.Object(kind, "").GroupVersionKind()); kind == "Node" {
			list.SetAPIVersion("v1")
			server = w.Workload
		}
		w.Must(server.List(w.Context(), list, client.InNamespace(w.Key.Namespace)))
		for _, object := range list.Items {
			if kind == "Node" && !strings.HasPrefix(object.GetName(), w.NodeName("")) {
				continue
			}
			object.SetManagedFields(nil)
			object.SetResourceVersion("")
			unstructured.RemoveNestedField(object.Object, "status", "nodeInfo")
			encoded, err := yaml.Marshal(object.Object)
			w.Must(err)
			text += "---\n" + string(encoded)
		}
	}
	cluster := &clusterv1.Cluster{}
	w.Must(w.Management.Get(w.Context(), w.Key, cluster))
	return strings.NewReplacer(w.Key.Namespace, anyNamespace, string(cluster.UID), anyClusterUID).Replace(text)
}
