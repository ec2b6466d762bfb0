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
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

const (
	readTimeout   = 10 * time.Second
	pageSize      = 500
	maxPages      = 200
	parallelReads = 8
)

var nodeCodecs = func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Node{}, &corev1.NodeList{}, &corev1.Namespace{}, &corev1.Pod{})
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

// Watch returns the changes after a resourceVersion, untrimmed.
func (n *Nodes) Watch(ctx context.Context, version string) (watch.Interface, error) {
	return n.client.Get().Resource("nodes").VersionedParams(&metav1.ListOptions{Watch: true, ResourceVersion: version, AllowWatchBookmarks: true}, metav1.ParameterCodec).Watch(ctx)
}

// Version returns the cluster's present resourceVersion, from a list that selects no Node.
func (n *Nodes) Version(ctx context.Context) (string, error) {
	none := &corev1.NodeList{}
	err := n.client.Get().Resource("nodes").Param("fieldSelector", "metadata.name=mhc-manager-probe").Timeout(readTimeout).Do(ctx).Into(none)
	return none.ResourceVersion, err
}

// ClusterUID returns that of the namespace kube-system, which tells one cluster from another. It is empty where we may not read that.
func (n *Nodes) ClusterUID(ctx context.Context) (types.UID, error) {
	namespace := &corev1.Namespace{}
	err := n.client.Get().Resource("namespaces").Name(metav1.NamespaceSystem).Timeout(readTimeout).Do(ctx).Into(namespace)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return "", nil
	}
	return namespace.UID, err
}

// PodUID is empty for a Pod that does not exist, or cannot be read.
func (n *Nodes) PodUID(ctx context.Context, name types.NamespacedName) types.UID {
	pod := &corev1.Pod{}
	_ = n.client.Get().Namespace(name.Namespace).Resource("pods").Name(name.Name).Timeout(readTimeout).Do(ctx).Into(pod)
	return pod.UID
}

// Close ends the idle connections.
func (n *Nodes) Close() {
	utilnet.CloseIdleConnectionsFor(n.client.Client.Transport)
}

// NodeList is all Nodes by name, as of a resourceVersion.
type NodeList struct {
	Nodes   map[string]*corev1.Node
	Version string
}

// List holds no more than a page of untrimmed Nodes at a time.
func (n *Nodes) List(ctx context.Context) (NodeList, error) {
	list, options := NodeList{Nodes: map[string]*corev1.Node{}}, metav1.ListOptions{Limit: pageSize}
	for range maxPages {
		page := &corev1.NodeList{}
		if err := n.client.Get().Resource("nodes").VersionedParams(&options, metav1.ParameterCodec).Timeout(readTimeout).Do(ctx).Into(page); err != nil {
			return NodeList{}, err
		}
		for _, node := range page.Items {
			n.Fields.Trim(&node)
			list.Nodes[node.Name] = &node
		}
		if list.Version, options.Continue = page.ResourceVersion, page.Continue; options.Continue == "" {
			return list, nil
		}
	}
	return NodeList{}, errors.New("the list of Nodes does not end")
}

// Get returns the named Nodes, with nil for each that does not exist.
func (n *Nodes) Get(ctx context.Context, names []string) (map[string]*corev1.Node, error) {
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
