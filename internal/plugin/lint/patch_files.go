package lint

import (
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// A patch is this many folders below its kustomization at most.
const maxPatchDepth = 2

// Patches tells which files a kustomization uses as patches. The zero value is ready.
type Patches struct {
	read, files sets.Set[string]
}

// Has reports whether a kustomization beside or above a file names it as a patch.
func (p *Patches) Has(file string) bool {
	file, _ = filepath.Abs(file)
	dir := file
	for range maxPatchDepth + 1 {
		if dir = filepath.Dir(dir); !p.read.Has(dir) {
			p.readFolder(dir)
		}
	}
	return p.files.Has(file)
}

func (p *Patches) readFolder(dir string) {
	if p.read == nil {
		p.read, p.files = sets.New[string](), sets.New[string]()
	}
	p.read.Insert(dir)
	for _, name := range kustomizationNames {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
			continue
		}
		var kustomization struct {
			Patches               []struct{ Path string }
			PatchesStrategicMerge []string
		}
		// What cannot be read names no patch.
		data, _ := os.ReadFile(path)
		_ = yaml.Unmarshal(data, &kustomization)
		for _, patch := range kustomization.Patches {
			p.files.Insert(filepath.Join(dir, patch.Path))
		}
		for _, patch := range kustomization.PatchesStrategicMerge {
			p.files.Insert(filepath.Join(dir, patch))
		}
	}
}
