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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/text"
	"github.com/mhc-manager/mhc-manager/internal/trim"
)

const (
	readTimeout   = 10 * time.Second
	pageSize      = 500
	maxPages      = 200
	parallelReads = 8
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
}

// NewNodes makes no request.
func NewNodes(config *rest.Config) (*Nodes, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &corev1.SchemeGroupVersion, nodeCodecs
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	// Reads are few at a time and have deadlines of their own; a watch must have none.
	config.Timeout, config.QPS = 0, -1
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.RESTClientFor(config)
	return &Nodes{client: client, server: config.Host}, err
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
			trim.Node(&page.Items[i])
			nodes[page.Items[i].Name] = &page.Items[i]
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return nodes, nil
		}
	}
	return nil, errors.New("the list of Nodes does not end")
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
				trim.Node(node)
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
	return connectionFailed(n.server, what)
}

func connectionFailed(server, what string) *Problem {
	return &Problem{v1beta1.ConnectionFailedReason, fmt.Sprintf("The API server at %s %s", text.Line(server, 200), what)}
}
