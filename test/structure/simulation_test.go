package structure

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheWorldAndTheOracleShareNoCodeWithTheOperator(t *testing.T) {
	files, err := filepath.Glob(root + "test/simulation/*/*.go")
	if err != nil || len(files) == 0 {
		t.Fatalf("the simulation was not found: %v", err)
	}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours && imported != "api/v1beta1" && imported != "test/simulation/world" {
				t.Errorf("%s must not import %s", name, imported)
			}
		}
	}
}
