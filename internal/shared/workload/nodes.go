package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	readTimeout   = 10 * time.Second
	pageSize      = 500
	maxPages      = 200
	parallelReads = 8
	// Up to this size a list costs about as much as a get, and also confirms the breaker's count.
	smallCluster = 100
	maxGets      = 100
)

var nodeCodecs = func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Node{}, &corev1.NodeList{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}()

// Nodes reads a workload cluster's Nodes live, and trims them.
type Nodes struct {
	client *rest.RESTClient
	server string
	// Fields are those that its Nodes keep.
	Fields healthcheck.NodeFields
}

// NewNodes makes no request.
func NewNodes(config *rest.Config, kept healthcheck.NodeFields) (*Nodes, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &corev1.SchemeGroupVersion, nodeCodecs
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	// Reads are few at a time and have deadlines of their own; a watch must have none.
	config.Timeout, config.QPS = 0, -1
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.RESTClientFor(config)
	return &Nodes{client: client, server: config.Host, Fields: kept}, err
}

// ListWatch lists and watches the Nodes, untrimmed.
func (n *Nodes) ListWatch() *cache.ListWatch {
	return cache.NewListWatchFromClient(n.client, "nodes", "", fields.Everything())
}

// Close ends the idle connections.
func (n *Nodes) Close() {
	utilnet.CloseIdleConnectionsFor(n.client.Client.Transport)
}

// List returns all Nodes by name.
func (n *Nodes) List(ctx context.Context) (map[string]*corev1.Node, error) {
	nodes := map[string]*corev1.Node{}
	options := metav1.ListOptions{Limit: pageSize}
	for range maxPages {
		page := &corev1.NodeList{}
		if err := n.client.Get().Resource("nodes").VersionedParams(&options, metav1.ParameterCodec).Timeout(readTimeout).Do(ctx).Into(page); err != nil {
			return nil, err
		}
		for i := range page.Items {
			n.Fields.Trim(&page.Items[i])
			nodes[page.Items[i].Name] = &page.Items[i]
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return nodes, nil
		}
	}
	return nil, errors.New("the list of Nodes does not end")
}

// Confirm replaces the cached Nodes that needs names with live ones.
func (n *Nodes) Confirm(ctx context.Context, view *targets.Workload, needs targets.Needs) error {
	if !needs.AllNodes && len(view.Nodes) > smallCluster && len(needs.Nodes) <= maxGets {
		live, err := n.get(ctx, needs.Nodes)
		if err != nil {
			return err
		}
		current := true
		for name, node := range live {
			cached := view.Nodes[name]
			current = current && (node == nil && cached == nil || node != nil && cached != nil && trim.SameNode(node, cached))
		}
		// A cache that is wrong about one Node may be wrong about the breaker's count.
		if current {
			view.Confirmed = view.Confirmed.Union(sets.New(needs.Nodes...))
			return nil
		}
	}
	live, err := n.List(ctx)
	view.Nodes, view.Listed = live, true
	return err
}

// get returns the named Nodes, with nil for each that does not exist.
func (n *Nodes) get(ctx context.Context, names []string) (map[string]*corev1.Node, error) {
	var mu sync.Mutex
	nodes := map[string]*corev1.Node{}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for _, name := range names {
		reads.Go(func() error {
			node := &corev1.Node{}
			err := n.client.Get().Resource("nodes").Name(name).Timeout(readTimeout).Do(ctx).Into(node)
			switch {
			case err == nil:
				n.Fields.Trim(node)
			// A 404 from a proxy in front of the API server says nothing about the Node.
			case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
				node = nil
			default:
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			nodes[name] = node
			return nil
		})
	}
	return nodes, reads.Wait()
}

// Explain words a failed read without quoting the server, whose reply is a tenant's text.
func (n *Nodes) Explain(err error) *Problem {
	what := "does not answer"
	var status apierrors.APIStatus
	switch {
	case apierrors.IsUnauthorized(err):
		what = "refuses the credentials of the kubeconfig Secret"
	case apierrors.IsForbidden(err):
		what = "does not let the kubeconfig Secret's user get, list and watch Nodes"
	case errors.As(err, &status):
		what = fmt.Sprintf("answers with status %d", status.Status().Code)
	}
	return ConnectionFailed(n.server, what)
}

// ConnectionFailed says what an API server does instead of answering.
func ConnectionFailed(server, what string) *Problem {
	return &Problem{v1beta1.ConnectionFailedReason, fmt.Sprintf("The API server at %s %s", text.Line(server, 200), what)}
}
