package connection

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

func TestTheInClusterAddressTakesNoProxyOrTLSSettingFromTheKubeconfig(t *testing.T) {
	inside := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"kind":"Pod","apiVersion":"v1","metadata":{"uid":"inside"}}`)
	}))
	defer inside.Close()
	management := &rest.Config{Host: inside.URL}
	management.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: inside.Certificate().Raw})
	pod := &Pod{types.NamespacedName{Namespace: "mhc", Name: "manager"}, "here", management}

	balanced, err := workload.NewNodes(&rest.Config{Host: "http://balancer.invalid", Transport: &server{}}, healthcheck.NodeFields{})
	if err != nil {
		t.Fatal(err)
	}
	kubeconfig := &rest.Config{TLSClientConfig: rest.TLSClientConfig{Insecure: true}, Proxy: func(*http.Request) (*url.URL, error) { return nil, io.ErrClosedPipe }}
	direct, err := pod.directly(t.Context(), balanced, kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	defer direct.Close()
	if uid := direct.PodUID(t.Context(), pod.NamespacedName); uid != "inside" {
		t.Errorf("the Pod's UID is %q, so the in-cluster address has not answered", uid)
	}
}
