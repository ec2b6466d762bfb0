package envtest

import (
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func TestANodeThatRecoversInABurstIsNotMarkedThoughItsWatchLags(t *testing.T) {
	w := onServer(t)
	management, workload := w.ProxyManagement(), w.ProxyWorkload()
	// So many are listed, or read by a proof of the watch.
	names := slices.Sorted(slices.Values(rig.Names("m", 102)))
	run(w, names)
	arrived, released := make(chan struct{}, len(names)), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	management.Intercept(func(request *http.Request) int {
		if slices.ContainsFunc(names[20:], func(name string) bool { return isCall(http.MethodPatch, "/machines/"+name+"/status")(request) }) {
			select {
			case arrived <- struct{}{}:
			default:
			}
			<-released
		}
		return 0
	})
	w.DownIn(10*time.Second, names...)
	awaitCall(w, arrived)

	defer workload.Lag()()
	w.Heal(names[101])
	w.Reach(w.Now().Add(4 * time.Second))
	release()
	w.WantMarked(names[:101]...)
	for _, name := range names[:101] {
		w.WantRecord(name, "")
	}
	w.WantHealthy(names[101])
}
