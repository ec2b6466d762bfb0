// Package structure holds the code to the shape that docs/architecture.md describes.
package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	gotypes "go/types"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	root   = "../../"
	module = "github.com/mhc-manager/mhc-manager/"
	stages = "pkg/healthcheck/internal/"
)

// eachFile visits the product's Go files, without tests.
func eachFile(t *testing.T, visit func(name string, file *ast.File)) {
	for _, top := range []string{"api", "cmd", "internal", "pkg"} {
		err := fs.WalkDir(os.DirFS(root), top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), root+name, nil, 0)
			if err == nil {
				visit(name, file)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestImportsRunOneWay(t *testing.T) {
	order := strings.Fields("health timers record messages input step check verdict repair hold plan render")
	place := func(file string) int {
		name, _, _ := strings.Cut(strings.TrimPrefix(file, stages), "/")
		return slices.Index(order, name)
	}
	forbidden := map[string][]string{
		"api/":               {"pkg/", "internal/"},
		"pkg/":               {"internal/operator", "internal/plugin"},
		"internal/shared/":   {"internal/operator", "internal/plugin"},
		"internal/operator/": {"internal/plugin"},
		"internal/plugin/":   {"internal/operator"},
		"pkg/healthcheck/":   {"sigs.k8s.io/controller-runtime", "k8s.io/client-go", "k8s.io/utils/clock"},
		"":                   {"test/", "sigs.k8s.io/cluster-api/core/"},
	}
	eachFile(t, func(name string, file *ast.File) {
		if strings.HasPrefix(name, stages) && place(name) < 0 {
			t.Errorf("%s has no place in the order of the stages", name)
		}
		if part := strings.Split(name, "/"); part[0] == "internal" && !slices.Contains([]string{"operator", "plugin", "shared"}, part[1]) {
			t.Errorf("%s belongs to the operator, the plugin, or what both use", name)
		}
		for _, spec := range file.Imports {
			imported := strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), module)
			wrong := strings.HasPrefix(name, stages) && strings.HasPrefix(imported, stages) && place(imported) > place(name)
			for importer, prefixes := range forbidden {
				wrong = wrong || strings.HasPrefix(name, importer) && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(imported, prefix) })
			}
			if wrong {
				t.Errorf("%s must not import %s", name, imported)
			}
		}
	})
}

func TestNoTypeHasMoreThan25Methods(t *testing.T) {
	methods := map[string]int{}
	eachFile(t, func(name string, file *ast.File) {
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv != nil {
				methods[path.Dir(name)+"."+strings.TrimPrefix(gotypes.ExprString(function.Recv.List[0].Type), "*")]++
			}
		}
	})
	for name, count := range methods {
		if count > 25 {
			t.Errorf("%s has %d methods: a stage is missing", name, count)
		}
	}
}

func TestDecidingReadsNoClockAndOneFileReadsMessages(t *testing.T) {
	clock := regexp.MustCompile(`^time\.(Now|Since|Until)\(`)
	readsMessage := regexp.MustCompile(`^strings\.(Contains|Has|Cut|Split|Index|Lines|Fields)\w*\(.*\.Message\b`)
	eachFile(t, func(name string, file *ast.File) {
		ast.Inspect(file, func(node ast.Node) bool {
			if call, ok := node.(*ast.CallExpr); ok && strings.HasPrefix(name, "pkg/healthcheck/") {
				if code := gotypes.ExprString(call); clock.MatchString(code) || readsMessage.MatchString(code) && name != stages+"messages/messages.go" {
					t.Errorf("%s must not call %s", name, code)
				}
			}
			return true
		})
	})
}
