package connection

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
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

var key = types.NamespacedName{Name: "demo"}

// server is a workload cluster in memory, with one Node, whose watch never delivers. It is also the Secret that leads to it.
type server struct {
	client.Reader
	links *Links
	// watchLasts is when a proxy answers a watch with 504, if it is not 0.
	watchLasts time.Duration
	// refusesProbe is how many probes are still to fail.
	refusesProbe atomic.Int32
	dead         atomic.Bool
	// elsewhere sends new requests to another cluster, which has no Nodes.
	elsewhere atomic.Bool
	lastHost  atomic.Value
	// calls has the instant of each request, while it has room.
	calls chan time.Time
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
	select {
	case s.calls <- time.Now():
	default:
	}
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
	case s.refusesProbe.Add(-1) >= 0:
		status, body = http.StatusBadGateway, ""
	case strings.Contains(path, "/namespaces/"):
		body = fmt.Sprintf(`{"kind":"Namespace","apiVersion":"v1","metadata":{"uid":"elsewhere-%t"}}`, s.elsewhere.Load())
	case s.elsewhere.Load():
		body = `{"kind":"NodeList","apiVersion":"v1","metadata":{"resourceVersion":"7"}}`
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// connect returns what looks at the Nodes. changed is called with each change.
func (s *server) connect(t *testing.T, self *Pod, changed func(targets.Workload)) func() targets.Workload {
	links := &Links{Secrets: s, Self: self, Configure: func(config *rest.Config) { config.Transport = s }}
	s.links = links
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

func TestAnIdleClusterGetsOneRequestInEachIntervalTogetherWithOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, calls := time.Now(), make(chan time.Time, 100)
		for _, s := range []*server{{calls: calls}, {calls: calls}} {
			time.Sleep(300 * time.Millisecond)
			s.connect(t, nil, func(targets.Workload) {})
		}
		for len(calls) > 0 {
			<-calls
		}
		time.Sleep(time.Minute)
		var got []time.Duration
		for len(calls) > 0 {
			got = append(got, (<-calls).Sub(began))
		}
		var want []time.Duration
		for at := 10250 * time.Millisecond; at < 61*time.Second; at += 10 * time.Second {
			want = append(want, at, at+time.Second)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the requests came at %v, want %v", got, want)
		}
	})
}

func TestAListFromAnotherClusterDeletesNoNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		look := s.connect(t, nil, func(targets.Workload) {})
		view, ours := look(), look().ClusterUID
		s.elsewhere.Store(true)
		if s.links.Confirm(t.Context(), key, &view, targets.Needs{Nodes: []string{"a"}}); view.Link == targets.LinkUp {
			t.Errorf("the live read gave %+v", view)
		}
		time.Sleep(time.Second)
		if got := look(); got.Link != targets.LinkUp || got.ClusterUID == ours {
			t.Errorf("the other cluster is not known for what it is: %+v", got)
		}
	})
}

func TestALargeClusterIsListedAgainUnlessItsWatchHasMissedNothing(t *testing.T) {
	for name, c := range map[string]struct {
		before, after bool
		calls         int
	}{
		"nothing has changed":    {false, false, 1},
		"the watch is behind":    {false, true, 2},
		"etcd has been restored": {true, false, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{calls: make(chan time.Time, 100)}
				s.dead.Store(c.before)
				look := s.connect(t, nil, func(targets.Workload) {})
				large := targets.Workload{Nodes: map[string]*corev1.Node{}}
				for i := range 2000 {
					large.Nodes[fmt.Sprint(i)] = nil
				}
				s.dead.Store(c.after)
				sofar := len(s.calls)
				confirmed := s.links.ConfirmAgain(t.Context(), key, large, targets.Needs{AllNodes: true})
				if dead := look().Nodes["a"].Status.Conditions[0].Status != corev1.ConditionTrue; !confirmed || dead != c.after || len(s.calls)-sofar != c.calls {
					t.Errorf("confirmed: %t, with %d requests; the Node is dead: %t", confirmed, len(s.calls)-sofar, dead)
				}
			})
		})
	}
}

func TestALostProbeSoonAfterABrokenWatchIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wasDown atomic.Bool
		s := &server{watchLasts: 17 * time.Second}
		s.connect(t, nil, func(view targets.Workload) { wasDown.CompareAndSwap(false, view.Link != targets.LinkUp) })
		time.Sleep(17 * time.Second)
		s.refusesProbe.Store(1)
		if time.Sleep(12 * time.Second); wasDown.Load() || s.refusesProbe.Load() > 0 {
			t.Errorf("the link was down: %t; the probe was made: %t", wasDown.Load(), s.refusesProbe.Load() <= 0)
		}
	})
}
