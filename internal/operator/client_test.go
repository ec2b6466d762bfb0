package operator

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

func TestEachKindsMetadataHasItsOwnRateLimit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"kind":"PartialObjectMetadataList","apiVersion":"meta.k8s.io/v1"}`)
	}))
	defer server.Close()
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1beta1.GroupVersion.WithKind("RemediationPolicy"), meta.RESTScopeNamespace)
	mapper.Add(v1beta1.GroupVersion.WithKind("MachineRemediation"), meta.RESTScopeNamespace)
	// One request a day. A rate limiter refuses at once what it could not send before the deadline.
	c, err := newClient(&rest.Config{Host: server.URL, QPS: 1.0 / 86400, Burst: 1}, client.Options{Mapper: mapper})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	for _, allowed := range []bool{true, false} {
		for _, kind := range []string{"RemediationPolicyList", "MachineRemediationList"} {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(v1beta1.GroupVersion.WithKind(kind))
			if err := c.List(ctx, list); (err == nil) != allowed {
				t.Errorf("a %s gave %v; it should be allowed: %t", kind, err, allowed)
			}
		}
	}
}

func TestAClientThatCouldNotBeMadeIsNotKept(t *testing.T) {
	// With a field owner, client.New returns a client beside its error.
	c, _ := newClient(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: t.TempDir() + "/rotated"}}, client.Options{FieldOwner: "owner"})
	for range 2 {
		if err := c.List(t.Context(), &metav1.PartialObjectMetadataList{}); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the list gave %v, want the missing file", err)
		}
	}
}
