package compatibility

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// releasedImporter finds our own packages in a release's declarations, and all others in today's build.
type releasedImporter struct {
	t       *testing.T
	release release
	today   map[string]*types.Package
	loaded  map[string]*types.Package
}

func (i releasedImporter) Import(path string) (*types.Package, error) {
	if loaded := i.loaded[path]; loaded != nil {
		return loaded, nil
	}
	if !isOurs(path) {
		return i.today[path], nil
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, i.release.path("go", declarationsFile(path)), nil, 0)
	must(i.t, err)
	i.loaded[path], err = (&types.Config{Importer: i}).Check(path, files, []*ast.File{file}, nil)
	return i.loaded[path], err
}

func TestTheExportedGoAPIOnlyGrows(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		var ours, imported []string
		for _, path := range glob(t, r.path("go", "*")) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
			must(t, err)
			ours = append(ours, packageOf(path))
			for _, spec := range file.Imports {
				imported = append(imported, spec.Path.Value[1:len(spec.Path.Value)-1])
			}
		}
		loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: sandbox.Root()}, append(imported, ours...)...)
		must(t, err)
		importer := releasedImporter{t, r, map[string]*types.Package{}, map[string]*types.Package{}}
		for _, p := range loaded {
			if len(p.Errors) > 0 {
				t.Fatalf("%s does not load: %v", p.PkgPath, p.Errors)
			}
			importer.today[p.PkgPath] = p.Types
		}
		for _, path := range ours {
			released, err := importer.Import(path)
			must(t, err)
			for _, change := range apidiff.Changes(released, importer.today[path]).Changes {
				if !change.Compatible {
					t.Errorf("%s: %s", path, change.Message)
				}
			}
		}
	})
}

func isOurs(importPath string) bool {
	return strings.HasPrefix(importPath, module+"/")
}

func declarationsFile(importPath string) string {
	return strings.ReplaceAll(strings.TrimPrefix(importPath, module+"/"), "/", ".") + ".txt"
}

func packageOf(file string) string {
	return module + "/" + strings.ReplaceAll(strings.TrimSuffix(filepath.Base(file), ".txt"), ".", "/")
}
