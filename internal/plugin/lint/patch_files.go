package lint

import (
	"cmp"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// A patch is this many folders below its kustomization at most.
const maxPatchDepth = 2

// Patches tells which files a kustomization uses as patches. The zero value is ready.
type Patches struct {
	read sets.Set[string]
	// files has for each whether it is given a target.
	files map[string]bool
}

// Find reports whether a kustomization beside or above a file, or a transformer of it, names the file as a patch.
func (p *Patches) Find(file string) (found, hasTarget bool) {
	file, _ = filepath.Abs(file)
	resolved := withoutLinks(file)
	for _, dir := range []string{file, resolved} {
		for range maxPatchDepth + 1 {
			if dir = filepath.Dir(dir); !p.read.Has(dir) {
				p.readFolder(dir)
			}
		}
	}
	hasTarget, found = p.files[resolved]
	return found, hasTarget
}

func withoutLinks(path string) string {
	// It is empty for a file that is missing.
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

// patchEntry is one of a kustomization's patches, or a transformer.
type patchEntry struct {
	Path   string
	Paths  []string
	Target *struct{}
}

func (p *Patches) readFolder(dir string) {
	if p.read == nil {
		p.read, p.files = sets.New[string](), map[string]bool{}
	}
	p.read.Insert(dir)
	for _, name := range kustomizationNames {
		var kustomization struct {
			Patches                             []patchEntry
			PatchesStrategicMerge, Transformers []string
		}
		readYAML(filepath.Join(dir, name), &kustomization)
		entries := append([]patchEntry{{Paths: kustomization.PatchesStrategicMerge}}, kustomization.Patches...)
		for _, file := range kustomization.Transformers {
			var transformer patchEntry
			readYAML(filepath.Join(dir, file), &transformer)
			entries = append(entries, transformer)
		}
		for _, entry := range entries {
			for _, path := range append(entry.Paths, entry.Path) {
				p.files[withoutLinks(filepath.Join(dir, path))] = entry.Target != nil
			}
		}
	}
}

// readYAML gives no error, since what cannot be read names no patch.
func readYAML(path string, into any) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxBytes {
		data, _ := os.ReadFile(path)
		_ = yaml.Unmarshal(data, into)
	}
}
