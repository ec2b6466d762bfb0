// Package newer edits the schemas of the pinned Cluster API release as later ones do.
package newer

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

// AddExpressions gives the schema of a health check's `checks` the field unhealthyExpressions of 1.15. It leaves any other alone.
func AddExpressions(checks *schema) {
	if _, found := checks.Properties["unhealthyNodeConditions"]; !found {
		return
	}
	text := func(most int64) schema { return schema{Type: "string", MinLength: new(int64(1)), MaxLength: &most} }
	checks.Properties["unhealthyExpressions"] = schema{
		Type: "array", MinItems: new(int64(1)), MaxItems: new(int64(10)), XListType: new("atomic"),
		Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &schema{
			Type: "object", Required: []string{"expression"}, Properties: map[string]schema{"expression": text(1024), "message": text(256)},
		}},
	}
}

// DropDeprecatedStatus takes status.deprecated out of a CRD, as 1.16 is to.
func DropDeprecatedStatus(crd *apiextensionsv1.CustomResourceDefinition) {
	for _, version := range crd.Spec.Versions {
		delete(version.Schema.OpenAPIV3Schema.Properties["status"].Properties, "deprecated")
	}
}
