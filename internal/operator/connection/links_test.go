package connection

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// server is a workload cluster in memory, with one Node, whose watch never delivers. It is also the Secret that leads to it.
type server struct {
	client.Reader
	// watchLasts is when a proxy answers a watch with 504, if it is not 0.
	watchLasts time.Duration
	// refusesProbe is how many probes are still to fail.
	refusesProbe atomic.Int32
	dead         atomic.Bool
	lastHost     atomic.Value
}

func (*server) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	into.(*corev1.Secret).Data = map[string][]byte{"value": []byte(
		`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "http://balancer.invalid"}}]}`)}
	return nil
}

func (*server) CloseIdleConnections() {}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	s.lastHost.Store(request.URL.Host)
	version, ready := 1, "True"
	if s.dead.Load() {
		version, ready = 2, "Unknown"
	}
	status, body := http.StatusOK, fmt.Sprintf(`{"kind":"NodeList","apiVersion":"v1","metadata":{"resourceVersion":"%d"},
		"items":[{"metadata":{"name":"a","resourceVersion":"%[1]d"},"status":{"conditions":[{"type":"Ready","status":%q}]}}]}`, version, ready)
	switch path := request.URL.Path; {
	case request.URL.Query().Has("watch"):
		select {
		case <-time.After(cmp.Or(s.watchLasts, 24*time.Hour)):
			status, body = http.StatusGatewayTimeout, ""
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	case strings.Contains(path, "/pods/"):
		body = `{"kind":"Pod","apiVersion":"v1","metadata":{"uid":"here"}}`
	case strings.Contains(path, "/namespaces/") && s.refusesProbe.Add(-1) >= 0:
		status, body = http.StatusBadGateway, ""
	case strings.Contains(path, "/namespaces/"):
		body = `{"kind":"Namespace","apiVersion":"v1","metadata":{"uid":"workload"}}`
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// connect returns what looks at the Nodes. changed is called with each change.
func (s *server) connect(t *testing.T, self *Pod, changed func(targets.Workload)) func() targets.Workload {
	links, key := &Links{Secrets: s, Self: self, Configure: func(config *rest.Config) { config.Transport = s }}, types.NamespacedName{Name: "demo"}
	view := func() targets.Workload {
		workload, _ := links.View(key)
		return workload
	}
	links.Start(t.Context(), key, healthcheck.NodeFields{}, func() { go func() { changed(view()) }() })
	time.Sleep(time.Second)
	return view
}

func TestAWatchThatDeliversNothingIsNoticedWithinMinutes(t *testing.T) {
	for name, lasts := range map[string]time.Duration{"it stays open": 0, "a proxy ends it before each proof": 29 * time.Second} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{watchLasts: lasts}
				view := s.connect(t, nil, func(targets.Workload) {})
				s.dead.Store(true)
				time.Sleep(150 * time.Second)
				if got := view(); got.Link != targets.LinkUp || got.Nodes["a"].Status.Conditions[0].Status != corev1.ConditionUnknown || !got.Watch.Silent {
					t.Errorf("the view is %+v, with the watch %+v", got, got.Watch)
				}
			})
		})
	}
}

func TestOneLostProbeIsNoOutageAndMoreAreOne(t *testing.T) {
	for lost, outage := range map[int32]bool{1: false, 3: true} {
		synctest.Test(t, func(t *testing.T) {
			var wasDown atomic.Bool
			s := &server{}
			view := s.connect(t, nil, func(view targets.Workload) { wasDown.CompareAndSwap(false, view.Link != targets.LinkUp) })
			time.Sleep(time.Minute)
			s.refusesProbe.Store(lost)
			time.Sleep(time.Minute)
			if wasDown.Load() != outage || view().Link != targets.LinkUp {
				t.Errorf("after %d lost probes the link was down: %t; now it is %+v", lost, wasDown.Load(), view())
			}
		})
	}
}

func TestAClusterThatManagesItselfIsReachedFromInside(t *testing.T) {
	for uid, host := range map[types.UID]string{"here": "inside.invalid", "elsewhere": "balancer.invalid"} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{}
			view := s.connect(t, &Pod{types.NamespacedName{Namespace: "mhc", Name: "manager"}, uid, &rest.Config{Host: "http://inside.invalid"}}, func(targets.Workload) {})
			if s.lastHost.Load() != host || view().Link != targets.LinkUp {
				t.Errorf("with our Pod %s, the last call went to %s, and the view is %+v", uid, s.lastHost.Load(), view())
			}
		})
	}
}
