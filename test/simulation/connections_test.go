//go:build simulation

package simulation

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// connections connects, probes and disconnects as Cluster API's clustercache does, which needs a manager.
type connections struct {
	clustercache.ClusterCache
	config   atomic.Pointer[rest.Config]
	failures atomic.Int32
}

func (c *connections) GetRESTConfig(context.Context, client.ObjectKey) (*rest.Config, error) {
	if config := c.config.Load(); config != nil {
		return config, nil
	}
	return nil, clustercache.ErrClusterNotConnected
}

func (c *connections) GetHealthCheckingState(context.Context, client.ObjectKey) clustercache.HealthCheckingState {
	return clustercache.HealthCheckingState{ConsecutiveFailures: int(c.failures.Load())}
}

func (c *connections) keep(ctx context.Context, w *world.World, changed func()) {
	for wait := time.Millisecond; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		wait = 10 * time.Second
		config, status := c.config.Load(), 0
		if config == nil {
			if config, _ = workload.ReadKubeconfig(ctx, w.Client(), client.ObjectKey{Name: world.ClusterName}, &corev1.Secret{}); config != nil {
				config.Transport = w
			}
		}
		if config != nil {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, config.Host, nil)
			request.Header.Set("Authorization", "Bearer "+config.BearerToken)
			if response, err := w.RoundTrip(request); err == nil {
				status = response.StatusCode
				_ = response.Body.Close()
			}
		}
		if status == http.StatusOK {
			if c.failures.Swap(0) > 0 || c.config.Load() != config {
				c.config.Store(config)
				changed()
			}
			continue
		}
		if c.failures.Add(1) >= 5 || status == http.StatusUnauthorized {
			if c.config.Swap(nil) != nil {
				wait = time.Millisecond
			}
		}
		changed()
	}
}
