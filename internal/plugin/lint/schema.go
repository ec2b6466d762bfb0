package lint

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
)

// schemas holds the spec of each kind and version. `make generate` extracts them from the real CRDs.
//
//go:embed schemas/*.json
var schemas embed.FS

func schemaFile(kind, version string) string {
	return "schemas/" + kind + "_" + version + ".json"
}

func served(kind, version string) bool {
	_, err := fs.Stat(schemas, schemaFile(kind, version))
	return err == nil
}

// validator runs the API server's own checks.
type validator struct {
	structure *schema.Structural
	values    validation.SchemaValidator
	rules     *cel.Validator
}

var validators sync.Map

func validatorOf(file string) (*validator, error) {
	if known, found := validators.Load(file); found {
		return known.(*validator), nil
	}
	data, err := schemas.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var external apiextensionsv1.JSONSchemaProps
	if err := json.Unmarshal(data, &external); err != nil {
		return nil, err
	}
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil); err != nil {
		return nil, err
	}
	v := &validator{}
	if v.structure, err = schema.NewStructural(&internal); err != nil {
		return nil, err
	}
	if v.values, _, err = validation.NewSchemaValidator(&internal); err != nil {
		return nil, err
	}
	v.rules = cel.NewValidator(v.structure, false, celconfig.PerCallLimit)
	validators.Store(file, v)
	return v, nil
}

func validate(spec value, kind, version string) {
	v, err := validatorOf(schemaFile(kind, version))
	if err != nil {
		spec.fail("it cannot be validated: %v", err)
	}
	if err != nil || !spec.present() {
		return
	}
	fieldAt := func(path string) value { return value{document: spec.document, path: path} }
	for _, path := range pruning.PruneWithOptions(spec.data, v.structure, false, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		fieldAt(join(spec.path, path)).fail("%s", explainUnknown(v.structure, path, version))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(spec.data, v.structure)

	root := field.NewPath(spec.path)
	errs := validation.ValidateCustomResource(root, spec.data, v.values)
	// Rules assume the types of the schema.
	if fields, ok := spec.data.(map[string]any); ok && len(errs) == 0 {
		errs, _ = v.rules.Validate(context.Background(), root, v.structure, fields, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, listtype.ValidateListSetsAndMaps(root, v.structure, fields)...)
	}
	for _, invalid := range errs {
		if spec.isPartial && (invalid.Type == field.ErrorTypeRequired || strings.Contains(invalid.Detail, "should have at least")) {
			continue
		}
		// These repeat another error, without its field.
		if !strings.Contains(invalid.Detail, "(anyOf)") && !strings.HasPrefix(invalid.Detail, "Checked value must be of type") {
			fieldAt(invalid.Field).fail("%s", explainInvalid(invalid))
		}
	}
}

var (
	keyFields    = regexp.MustCompile(`(rules\[\d+\]\.name|conditionType|Taints\[\d+\](\.key)?|nodeAnnotations\[\d+\])$`)
	indexPattern = regexp.MustCompile(`\[\d+\]`)
	inBody       = regexp.MustCompile(`^\S* ?in body `)
	typePattern  = regexp.MustCompile(`must be of type ([\w,]+): "(\w+)"`)
)

func explainInvalid(invalid *field.Error) string {
	detail := inBody.ReplaceAllString(invalid.Detail, "it ")
	types := typePattern.FindStringSubmatch(detail)
	switch {
	case invalid.Type == field.ErrorTypeRequired:
		return "the field is missing: add it"
	case invalid.Type == field.ErrorTypeNotSupported:
		return fmt.Sprintf("%q is not known: use one of %s", fmt.Sprint(invalid.BadValue), strings.TrimPrefix(detail, "supported values: "))
	case invalid.Type == field.ErrorTypeDuplicate:
		return "the entry is given twice: remove one"
	case types != nil && types[1] == "string" && types[2] != "object" && types[2] != "array":
		return fmt.Sprintf("YAML reads this as a %s, and a string is needed: put it in quotes", strings.Replace(types[2], "integer", "number", 1))
	case types != nil && types[1] == "integer":
		return "a whole number is needed: write one without quotes or a unit"
	case types == nil && strings.Contains(detail, "should match") && keyFields.MatchString(invalid.Field):
		return fmt.Sprintf("%q is not a name: write only the name or key, without a space, a value, a status or an effect", fmt.Sprint(invalid.BadValue))
	case types != nil:
		return fmt.Sprintf("this is of type %s: make it of type %s", types[2], types[1])
	}
	return "the API server would refuse this: " + detail
}

func explainUnknown(structure *schema.Structural, path, version string) string {
	names := strings.Split(indexPattern.ReplaceAllString(path, ""), ".")
	unknown := names[len(names)-1]
	var around string
	for depth, name := range names[:len(names)-1] {
		if _, found := structure.Properties[unknown]; found {
			around = strings.Join(append([]string{"spec"}, names[:depth]...), ".")
		}
		inner := structure.Properties[name]
		if structure = &inner; inner.Items != nil {
			structure = inner.Items
		}
	}
	known := slices.Sorted(maps.Keys(structure.Properties))
	for other, names := range layouts {
		if replacement := names.counterpart(unknown, layouts[version]); other != version && slices.Contains(known, strings.Split(replacement[0], ".")[0]) {
			return fmt.Sprintf("this field belongs to %s: in %s use %s", other, version, strings.Join(replacement, " and "))
		}
	}
	if unknown == "unhealthyExpressions" && version == "v1beta1" {
		return "this field belongs to v1beta2, under checks: write the whole manifest in that version"
	}
	if meant := pitfall.Nearest(unknown, known); meant != "" {
		return "there is no such field: write " + meant
	}
	if inside := placeOf(unknown, structure); inside != "" {
		return "this field is misplaced: move it under " + inside
	} else if around != "" {
		return "this field is indented too far: move it under " + around
	}
	return "there is no such field: check its indentation, or use one of " + strings.Join(known, ", ")
}

// placeOf returns the path of the object, within another, that has a field, or "".
func placeOf(name string, structure *schema.Structural) string {
	for _, holder := range slices.Sorted(maps.Keys(structure.Properties)) {
		inner := structure.Properties[holder]
		if _, found := inner.Properties[name]; found {
			return holder
		} else if deeper := placeOf(name, &inner); deeper != "" {
			return holder + "." + deeper
		}
	}
	return ""
}
