package rig

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// Proxy stands between the operator and one of the sandbox's API servers.
type Proxy struct {
	Config    *rest.Config
	intercept atomic.Pointer[func(*http.Request) int]
	lag       sync.RWMutex

	mu     sync.Mutex
	writes []string
}

// Proxy returns one that passes everything on, with the credentials of target.
func (w *World) Proxy(target *rest.Config) *Proxy {
	w.Helper()
	transport, err := rest.TransportFor(target)
	w.Must(err)
	address, err := url.Parse(target.Host)
	w.Must(err)
	p := &Proxy{}
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(address) },
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error {
			if response.Request.URL.Query().Get("watch") == "true" {
				response.Body = laggingBody{response.Body, &p.lag}
			}
			return nil
		},
	}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/leases") {
			p.mu.Lock()
			p.writes = append(p.writes, request.Method+" "+request.URL.Path)
			p.mu.Unlock()
		}
		if intercept := p.intercept.Load(); intercept != nil && *intercept != nil {
			switch status := (*intercept)(request); {
			case status == LoseReply:
				forward.ServeHTTP(httptest.NewRecorder(), request)
				http.Error(out, "the reply was lost", http.StatusInternalServerError)
				return
			case status != 0:
				http.Error(out, "an injected fault", status)
				return
			}
		}
		forward.ServeHTTP(out, request)
	}))
	w.Cleanup(func() { server.CloseClientConnections(); _ = server.Config.Close() })
	p.Config = &rest.Config{Host: server.URL}
	return p
}

// ProxyManagement sends the next operator through a Proxy.
func (w *World) ProxyManagement() *Proxy {
	w.Helper()
	config, err := w.Box.OperatorConfig(w.Context())
	w.Must(err)
	p := w.Proxy(config)
	w.OperatorConfig = p.Config
	return p
}

// ProxyWorkload points the Cluster's kubeconfig at a Proxy.
func (w *World) ProxyWorkload() *Proxy {
	w.Helper()
	p := w.Proxy(w.Box.Workload.Config)
	w.SetKubeconfig(sandbox.Kubeconfig(p.Config))
	return p
}

// LoseReply is an interceptor's answer that lets the request take effect and still answers 500.
const LoseReply = -1

// Intercept calls f before each request. It returns a status to answer with, or 0 to pass the request on.
func (p *Proxy) Intercept(f func(*http.Request) int) { p.intercept.Store(&f) }

// Lag holds back all watch events until the returned function is called.
func (p *Proxy) Lag() func() {
	p.lag.Lock()
	return sync.OnceFunc(p.lag.Unlock)
}

// Writes returns the requests that were not reads, the Lease's aside.
func (p *Proxy) Writes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.writes)
}

type laggingBody struct {
	io.ReadCloser
	lag *sync.RWMutex
}

func (b laggingBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.lag.RLock()
	defer b.lag.RUnlock()
	return n, err
}
