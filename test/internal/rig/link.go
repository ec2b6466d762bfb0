package rig

import (
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/mhc-manager/mhc-manager/pkg/targets"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// LinkState is how a Link treats connections.
type LinkState int32

// The states of a Link.
const (
	LinkUp LinkState = iota
	LinkRefused
	LinkHanging
	LinkSlow
)

// Link is a TCP path to the workload cluster.
type Link struct {
	Config *rest.Config
	Port   string
	state  atomic.Int32
	open   sync.Map
}

// Link points the Cluster's kubeconfig at a path that the test can break.
func (w *World) Link() *Link {
	w.Helper()
	listener, err := (&net.ListenConfig{}).Listen(w.Context(), "tcp", "127.0.0.1:0")
	w.Must(err)
	target, err := url.Parse(w.Box.Workload.Config.Host)
	w.Must(err)
	l := &Link{Config: rest.CopyConfig(w.Box.Workload.Config)}
	l.Config.Host = "https://" + listener.Addr().String()
	_, l.Port, _ = net.SplitHostPort(listener.Addr().String())
	w.Cleanup(func() { _ = listener.Close(); l.Set(LinkRefused) })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := (&net.Dialer{}).DialContext(w.Context(), "tcp", target.Host)
			if err != nil {
				_ = near.Close()
				continue
			}
			l.open.Store(near, far)
			go l.pump(near, near, far)
			go l.pump(near, far, near)
		}
	}()
	w.SetKubeconfig(sandbox.Kubeconfig(l.Config))
	return l
}

// Cuttable prepares for Cut, before the operator starts.
func (w *World) Cuttable() {
	w.Helper()
	if w.Sim == nil {
		w.link = w.Link()
	}
}

// Cut makes the workload cluster unreachable until the returned function is called.
func (w *World) Cut() func() {
	if w.Sim != nil {
		w.Sim.Link = targets.LinkDown
		return func() { w.Sim.Link = targets.LinkUp }
	}
	w.link.Set(LinkRefused)
	return func() { w.link.Set(LinkUp) }
}

func (l *Link) pump(key, from, to net.Conn) {
	defer func() { l.open.Delete(key); _ = from.Close(); _ = to.Close() }()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		switch state := LinkState(l.state.Load()); {
		case err != nil || state == LinkRefused:
			return
		case state == LinkHanging:
			continue
		case state == LinkSlow:
			<-time.After(200 * time.Millisecond)
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// Set changes the state. Connections that have lost data are closed.
func (l *Link) Set(state LinkState) {
	if before := LinkState(l.state.Swap(int32(state))); state == LinkRefused || before == LinkHanging {
		l.open.Range(func(near, _ any) bool { _ = near.(net.Conn).Close(); return true })
	}
}

// Connections returns how many are open.
func (l *Link) Connections() int {
	count := 0
	l.open.Range(func(_, _ any) bool { count++; return true })
	return count
}
