// Command schemas extracts from real CRDs the schemas that `kubectl mhc lint` embeds.
//
//	schemas OUTPUT_DIR CRD_FILE...
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/hack/schemas/newer"
)

func main() {
	for _, file := range os.Args[2:] {
		if err := extract(file, os.Args[1]); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", file, err)
			os.Exit(1)
		}
	}
}

func extract(file, dir string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		kind := crd.Spec.Names.Kind
		spec, _ := reduce(version.Schema.OpenAPIV3Schema.Properties["spec"], !strings.HasPrefix(kind, "Cluster"))
		encoded, err := json.MarshalIndent(spec, "", " ")
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, kind+"_"+version.Name+".json"), append(encoded, '\n'), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// reduce drops descriptions. Unless whole is set, it keeps only the health checks and the
// names of the fields around them, and reports whether it found one.
func reduce(schema apiextensionsv1.JSONSchemaProps, whole bool) (apiextensionsv1.JSONSchemaProps, bool) {
	found := whole
	schema.Description = ""
	newer.AddExpressions(&schema)
	for name, property := range schema.Properties {
		reduced, kept := reduce(property, whole || strings.HasSuffix(strings.ToLower(name), "healthcheck"))
		schema.Properties[name], found = reduced, found || kept
	}
	if schema.Items != nil {
		reduced, kept := reduce(*schema.Items.Schema, whole)
		schema.Items.Schema, found = &reduced, found || kept
	}
	switch {
	case whole:
		return schema, true
	case found:
		return apiextensionsv1.JSONSchemaProps{Type: schema.Type, Properties: schema.Properties, Items: schema.Items}, true
	}
	return apiextensionsv1.JSONSchemaProps{XPreserveUnknownFields: new(true)}, false
}
