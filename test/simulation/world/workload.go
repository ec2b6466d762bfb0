package world

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var protobufCodec = protobuf.NewSerializer(nil, nil)

// The .invalid addresses are never dialled: RoundTrip answers for both.
func kubeconfig(server string, token int) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: ClusterName + "-kubeconfig"}, Data: map[string][]byte{"value": fmt.Appendf(nil,
		`{"apiVersion":"v1","kind":"Config","current-context":"c","contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}],`+
			`"clusters":[{"name":"c","cluster":{"server":"https://%s.invalid"}}],"users":[{"name":"u","user":{"token":"%d"}}]}`, server, token)}}
}

func (w *World) writeKubeconfig() {
	server := w.Nodes.name
	if w.Faults.now(WrongCluster) {
		server = w.strangers.name
	}
	edit(w.Management, secretKind, ClusterName+"-kubeconfig", func(secret *corev1.Secret) { secret.Data = kubeconfig(server, w.Faults.token).Data })
}

// RoundTrip is the API server of each workload cluster, and of the one that a wrong kubeconfig leads to.
func (f *Fleet) RoundTrip(request *http.Request) (*http.Response, error) {
	w := f.In(strings.Split(request.URL.Host, ".")[1])
	store, query := w.Nodes, request.URL.Query()
	if strings.HasPrefix(request.URL.Host, w.strangers.name) {
		store = w.strangers
	}
	name, ofNodes := strings.CutPrefix(request.URL.Path, "/api/v1/nodes")
	call := Call{"get", "Namespace", strings.TrimPrefix(name, "/") + query.Get("fieldSelector"), time.Now()}
	if ofNodes {
		call.Kind = nodeKind
	}
	if query.Get("watch") == "true" {
		call.Verb = "watch"
	}
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeProtobuf}}}
	err := w.call(request.Context(), "", call, func() error {
		switch {
		case w.Faults.now(LinkCut):
			return syscall.ECONNREFUSED
		case store == w.Nodes && request.Header.Get("Authorization") != fmt.Sprint("Bearer ", w.Faults.token):
			return apierrors.NewUnauthorized("the token has expired")
		case !ofNodes:
			response.Body = body(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: types.UID(store.name)}}, "Namespace")
		case query.Has("sendInitialEvents"):
			return apierrors.NewBadRequest("this server does not stream lists")
		case call.Verb == "watch":
			events := store.watch(newStream(), nodeKind, query.Get("resourceVersion"), func(node client.Object) runtime.Object { return node })
			response.Body = &watchBody{stream: events, ended: request.Context().Done(), closed: make(chan struct{})}
		case name == "":
			list := &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(*store.version)}}
			for _, node := range All[corev1.Node](store) {
				if selector := query.Get("fieldSelector"); selector == "" || selector == "metadata.name="+node.Name {
					list.Items = append(list.Items, *node)
				}
			}
			response.Body = body(list, "NodeList")
		case store.Get(nodeKind, call.Name) == nil:
			return notFound(nodeKind, call.Name)
		default:
			response.Body = body(store.Get(nodeKind, call.Name), nodeKind)
		}
		return nil
	})
	if refusal := (*apierrors.StatusError)(nil); errors.As(err, &refusal) {
		response.StatusCode, response.Body = int(refusal.ErrStatus.Code), body(&refusal.ErrStatus, "Status")
	} else if err != nil {
		return nil, err
	}
	return response, nil
}

func encode(object runtime.Object, kind string) []byte {
	object.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	encoded, err := runtime.Encode(protobufCodec, object)
	utilruntime.Must(err)
	return encoded
}

func body(object runtime.Object, kind string) io.ReadCloser {
	return io.NopCloser(bytes.NewReader(encode(object.DeepCopyObject(), kind)))
}

// watchBody frames a stream's events as the API server does.
type watchBody struct {
	*stream
	ended  <-chan struct{}
	closed chan struct{}
	once   sync.Once
	unread []byte
}

func (b *watchBody) Read(into []byte) (int, error) {
	if len(b.unread) == 0 {
		select {
		case event, open := <-b.events:
			if !open {
				return 0, io.ErrUnexpectedEOF
			}
			frame, err := (&metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Raw: encode(event.Object.DeepCopyObject(), nodeKind)}}).Marshal()
			utilruntime.Must(err)
			b.unread = append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
		case <-b.ended:
			return 0, context.Canceled
		case <-b.closed:
			return 0, io.EOF
		}
	}
	n := copy(into, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *watchBody) Close() error {
	b.once.Do(func() { close(b.closed) })
	b.Stop()
	return nil
}
