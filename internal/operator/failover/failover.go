// Package failover says which claims may lapse, so that the built-in controller repairs while this instance is down.
package failover

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
)

const (
	probeWhileUnknown     = time.Second
	probeWhileUnavailable = 15 * time.Second
	// The API server takes a moment to see a new admission policy, or a Lease that is renewed again.
	probesToFail = 3
)

// Failover holds the terms that --failover-after asks for, and what the admission policy makes of them.
type Failover struct {
	After, LeaseDuration time.Duration
	Lease                types.NamespacedName
	Client               client.Client
	Log                  logr.Logger

	mu     sync.Mutex
	result result
}

// result is that of the probes.
type result struct {
	known  bool
	whyNot string
	at     time.Time
}

// due reports whether to probe. A Lease that the API server has lost sight of is found before any claim lapses.
func (f *Failover) due() bool {
	last := f.current()
	interval := f.After / 4
	if last.whyNot != "" {
		interval = min(interval, probeWhileUnavailable)
	}
	return !last.known || time.Since(last.at) >= interval
}

func (f *Failover) current() result {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.result
}

func (f *Failover) replace(next result) (changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed = next.known != f.result.known || next.whyNot != f.result.whyNot
	f.result = next
	return changed
}

// Run probes until ctx ends. claimed returns any MachineHealthCheck that this instance holds, or nil. changed is called with each new result.
func (f *Failover) Run(ctx context.Context, claimed func() *clusterv1.MachineHealthCheck, changed func(available bool)) {
	ticker := time.NewTicker(probeWhileUnknown)
	defer ticker.Stop()
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if !f.due() {
			continue
		}
		mhc := claimed()
		if mhc == nil {
			continue
		}
		whyNot, err := f.probe(ctx, mhc)
		switch {
		case err != nil:
			f.Log.V(3).Info("The admission policy could not be probed", "err", err)
			continue
		case whyNot == "":
			failures = 0
		default:
			if failures++; failures < probesToFail {
				continue
			}
		}
		if f.replace(result{known: true, whyNot: whyNot, at: time.Now()}) {
			f.log(whyNot)
			changed(whyNot == "")
		}
	}
}

func (f *Failover) log(whyNot string) {
	if whyNot == "" {
		f.Log.Info("Failover is available", "after", f.After.String(), "Lease", f.Lease.String())
	} else {
		f.Log.Info("Failover is unavailable, so no claim lapses", "why", whyNot)
	}
}

// Doubt has the admission policy probed again before any more claims may lapse.
func (f *Failover) Doubt() {
	if f != nil {
		f.replace(result{})
	}
}

// Terms returns those of a Cluster's claims. protection is why they must not lapse, and certain
// is false while there may yet be such a reason.
func (f *Failover) Terms(healthChecks []*clusterv1.MachineHealthCheck, protection string, certain bool) claim.Failover {
	switch probed := f.current(); {
	case protection != "":
		return claim.Failover{WhyNot: protection}
	case probed.whyNot != "":
		return claim.Failover{WhyNot: probed.whyNot, Unavailable: true}
	case probed.known && certain:
		return claim.Failover{After: f.After, Lease: f.Lease}
	}
	return f.stored(healthChecks)
}

// stored returns the terms that all claims have, so that a restart writes nothing. Those on another Lease would lapse while we run.
func (f *Failover) stored(healthChecks []*clusterv1.MachineHealthCheck) (terms claim.Failover) {
	for i, mhc := range healthChecks {
		its := claim.Of(mhc).Failover
		if i > 0 && its != terms || its.Lapses() && its.Lease != f.Lease {
			return claim.Failover{}
		}
		terms = its
	}
	return terms
}
