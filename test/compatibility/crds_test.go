package compatibility

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/stored"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func readCRD(t *testing.T, path string) (crd apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(read(t, path)), &crd))
	return crd
}

func TestTheCRDsKeepEachFieldAndAskForNoMore(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for _, path := range glob(t, r.path("crds", "*")) {
			released, today := readCRD(t, path), readCRD(t, sandbox.Root("config", "crd", "bases", filepath.Base(path)))
			if !reflect.DeepEqual(released.Spec.Names, today.Spec.Names) || released.Spec.Scope != today.Spec.Scope || !maps.Equal(released.Labels, today.Labels) {
				t.Errorf("%s has other names, labels or another scope", released.Name)
			}
			for _, before := range released.Spec.Versions {
				i := slices.IndexFunc(today.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == before.Name && v.Served })
				if i < 0 {
					t.Fatalf("%s no longer serves %s", released.Name, before.Name)
				}
				after := today.Spec.Versions[i]
				if !containsAll(after.AdditionalPrinterColumns, before.AdditionalPrinterColumns) || !reflect.DeepEqual(before.Subresources, after.Subresources) {
					t.Errorf("%s has lost a column, or has other subresources", released.Name)
				}
				for _, breach := range breaches(released.Spec.Names.Kind, *before.Schema.OpenAPIV3Schema, *after.Schema.OpenAPIV3Schema) {
					t.Error(breach)
				}
			}
		}
	})
}

// breaches cannot compare CEL rules. Those are held to the release's stored objects.
func breaches(path string, before, after apiextensionsv1.JSONSchemaProps) []string {
	var found []string
	for _, rule := range []struct {
		broken bool
		how    string
	}{
		{before.Type != after.Type || before.XIntOrString != after.XIntOrString, "is gone, or has another type"},
		{!reflect.DeepEqual(before.Default, after.Default), "has another default"},
		{!reflect.DeepEqual(before.XListType, after.XListType), "is another kind of list"},
		{!containsAll(before.Required, after.Required), "requires more fields"},
		{len(after.Enum) > 0 && (len(before.Enum) == 0 || !containsAll(after.Enum, before.Enum)), "allows fewer values"},
		{after.Pattern != "" && after.Pattern != before.Pattern || after.Format != "" && after.Format != before.Format, "has another pattern or format"},
		{narrower(before.Minimum, after.Minimum, before.Maximum, after.Maximum), "has a narrower range"},
		{narrower(before.MinLength, after.MinLength, before.MaxLength, after.MaxLength), "allows fewer lengths"},
		{narrower(before.MinItems, after.MinItems, before.MaxItems, after.MaxItems), "allows fewer numbers of items"},
	} {
		if rule.broken {
			found = append(found, fmt.Sprint(path, " ", rule.how))
		}
	}
	for name, field := range before.Properties {
		found = append(found, breaches(path+"."+name, field, after.Properties[name])...)
	}
	if before.Items != nil && after.Items != nil {
		found = append(found, breaches(path+"[]", *before.Items.Schema, *after.Items.Schema)...)
	}
	return found
}

func narrower[N int64 | float64](leastBefore, leastAfter, mostBefore, mostAfter *N) bool {
	return ptr.Deref(leastAfter, math.MinInt64) > ptr.Deref(leastBefore, math.MinInt64) || ptr.Deref(mostAfter, math.MaxInt64) < ptr.Deref(mostBefore, math.MaxInt64)
}

func containsAll[T any](list, items []T) bool {
	return !slices.ContainsFunc(items, func(item T) bool {
		return !slices.ContainsFunc(list, func(listed T) bool { return reflect.DeepEqual(listed, item) })
	})
}

// Helm upgrades no CRD, so the operator may meet one that drops today's fields.
func TestUnderAReleasedCRDARecordLosesNothingAndComesToRest(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		rig.NeedsTools(t)
		outdated, err := sandbox.Start(t.Context(), sandbox.Options{WebhooksOnly: true, Workload: box.Workload})
		must(t, err)
		t.Cleanup(outdated.Stop)
		_, err = outdated.Management.Kubectl(t.Context(), "replace", "-f", r.path("crds"))
		must(t, err)
		w := rig.Real(t, outdated)
		w.Template()
		w.Policy("p", "steps: ["+rig.RebootStep(3600)+"]")
		w.Machines("a")
		w.Check("mhc")
		start(w)
		w.Down("a")
		w.WantRequest("a")
		w.Await(func() error {
			record := w.WantRecord("a", "")
			return rig.Require(len(record.Spec.FailedChecks) == 0 && len(stored.Spec(record).FailedChecks) == 1 && !record.Spec.Steps[0].RequestedAt.IsZero(), "the record is %+v", record)
		})
		version := w.WantRecord("a", "").ResourceVersion
		w.Machines("b")
		w.WantHealthy("b")
		w.Must(rig.Require(w.WantRecord("a", "").ResourceVersion == version, "the record is written in each pass"))
		w.Heal("a")
		w.WantRecord("a", v1beta1.OutcomeRecovered)
	})
}
