package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Nearly all of a large heap is caches and connections, so Go's default of 100 would leave half of the memory unused.
	leastGCPercent, mostGCPercent = 40, 100
	// With less room to grow than this, a small heap is collected so often that it shows in the CPU at rest.
	headroom = 16 << 20
)

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*headroom/max(liveBytes, 1), leastGCPercent), mostGCPercent))
}

// tuneGC sets GOGC by the size of the heap, now and after each collection.
func tuneGC() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneGC() }, struct{}{})
}
