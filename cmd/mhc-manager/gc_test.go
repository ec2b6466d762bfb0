package main

import (
	"context"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestGOGCFollowsTheSizeOfTheHeap(t *testing.T) {
	tuneGC()
	for _, c := range []struct{ mebibytes, want uint64 }{{64, 40}, {1, 100}, {100, 40}} {
		kept, gogc := make([]byte, c.mebibytes<<20), []metrics.Sample{{Name: "/gc/gogc:percent"}}
		if wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			runtime.GC()
			metrics.Read(gogc)
			return gogc[0].Value.Uint64() == c.want, nil
		}) != nil {
			t.Fatalf("with %d MiB in use GOGC is %d, want %d", c.mebibytes, gogc[0].Value.Uint64(), c.want)
		}
		runtime.KeepAlive(kept)
	}
}
