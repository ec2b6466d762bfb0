package lint

import (
	"os"
	"path/filepath"
	"slices"

	yamlnode "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// A patch is this many folders below its kustomization at most.
const maxPatchDepth = 2

var (
	kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
	// These can change a pool's size or labels, or a selector.
	transformers = []string{"patches", "patchesJson6902", "patchesStrategicMerge", "commonLabels", "labels", "replicas", "replacements", "transformers"}
)

func isKustomization(file, kind string) bool {
	return kind == "Kustomization" || (kind == "" || kind == "Component") && slices.Contains(kustomizationNames, filepath.Base(file))
}

// kustomization takes kustomize's or Flux's. Its patches to checks and policies may be inline, or no objects, and then get no finding of their own.
func (l *Linter) kustomization(file string, source object) {
	l.pools.someAreUnread = l.pools.someAreUnread || slices.ContainsFunc(transformers, func(key string) bool { return hasKey(source.node, key) })
	var search func(*yamlnode.Node)
	search = func(node *yamlnode.Node) {
		kind := ""
		if match := kindInText.FindStringSubmatch(node.Value); match != nil {
			kind = match[1]
		} else if target := (object{node: node}).child("target"); target != nil {
			kind = object{node: target}.field("kind")
		}
		if slices.Contains(judgedKinds, kind) {
			l.passOver(file, source.linesBefore+node.Line, Warning, "this is a kustomize patch to a "+kind+", and is not checked: "+renderOverlay)
			return
		}
		for _, child := range node.Content {
			search(child)
		}
	}
	search(source.node)
}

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
