package lint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// A kustomization that is not in the input is looked for so many folders above a file.
const maxPatchDepth = 2

// Patches has the files that kustomizations use as patches, each with its target or nil.
type Patches map[string]*Target

// Target is what a kustomization aims a patch at.
type Target struct{ Kind string }

func (t *Target) kind() string {
	if t == nil {
		return ""
	}
	return t.Kind
}

// PatchesAmong reads the kustomizations beside and above some files. One may name a patch in any folder.
func PatchesAmong(files []string) Patches {
	named, read, resolved := Patches{}, sets.New[string](), make([]string, len(files))
	for i, file := range files {
		file, _ = filepath.Abs(file)
		resolved[i] = withoutLinks(file)
		for _, dir := range []string{file, resolved[i]} {
			for range maxPatchDepth + 1 {
				if dir = filepath.Dir(dir); !read.Has(dir) {
					read.Insert(dir)
					named.readFolder(dir)
				}
			}
		}
	}
	patches := Patches{}
	for i, file := range files {
		if target, found := named[resolved[i]]; found {
			patches[file] = target
		}
	}
	return patches
}

func withoutLinks(path string) string {
	path, _ = filepath.Abs(path)
	// It is empty for a file that is missing.
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

// patchEntry is one of a kustomization's patches, or a transformer.
type patchEntry struct {
	Path   string
	Paths  []string
	Target *Target
}

// patchList also takes bare paths, as kustomize did before version 5.
type patchList []patchEntry

func (l *patchList) UnmarshalJSON(data []byte) error {
	var paths []string
	// Each skips the entries of the other form.
	_, _ = json.Unmarshal(data, (*[]patchEntry)(l)), json.Unmarshal(data, &paths)
	*l = append(*l, patchEntry{Paths: paths})
	return nil
}

type kustomizationFile struct {
	Patches, PatchesJSON6902                       patchList
	PatchesStrategicMerge, Transformers, Resources []string
}

func (p Patches) readFolder(dir string) {
	for _, kustomization := range kustomizationsIn(dir) {
		transformers := transformersOf(dir, kustomization.Transformers, sets.New[string]())
		for _, entry := range slices.Concat(kustomization.Patches, kustomization.PatchesJSON6902, []patchEntry{{Paths: kustomization.PatchesStrategicMerge}}, transformers) {
			for _, path := range append(entry.Paths, entry.Path) {
				// One file may be laid over several kinds.
				if path = withoutLinks(filepath.Join(dir, path)); !slices.Contains(judgedKinds, p[path].kind()) {
					p[path] = entry.Target
				}
			}
		}
	}
}

func kustomizationsIn(dir string) (all []kustomizationFile) {
	for _, name := range kustomizationNames {
		all = append(all, documentsOf[kustomizationFile](contentOf(filepath.Join(dir, name)))...)
	}
	return all
}

// transformersOf takes entries that are each YAML, a file of it, or a folder whose resources are the transformers.
func transformersOf(dir string, entries []string, seen sets.Set[string]) (all []patchEntry) {
	for _, entry := range entries {
		path := withoutLinks(filepath.Join(dir, entry))
		if seen.Has(path) {
			continue
		}
		seen.Insert(path)
		all = append(append(all, documentsOf[patchEntry]([]byte(entry))...), documentsOf[patchEntry](contentOf(path))...)
		for _, kustomization := range kustomizationsIn(path) {
			all = append(all, transformersOf(path, kustomization.Resources, seen)...)
		}
	}
	return all
}

// contentOf and documentsOf give no error, since what cannot be read names no patch.
func contentOf(path string) (data []byte) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxBytes {
		data, _ = os.ReadFile(path)
		data, _ = toUTF8(data)
	}
	return data
}

func documentsOf[T any](data []byte) (all []T) {
	// This reads as kustomize does: in any letter case, and with keys that are repeated.
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
		var document T
		if errors.Is(decoder.Decode(&document), io.EOF) {
			return all
		}
		all = append(all, document)
	}
}
