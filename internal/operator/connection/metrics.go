package connection

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
)

// These have the names that Cluster API's own managers give them.
var (
	connected = prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "capi_cluster_cache_connection_up", Help: "1 while there is a connection to the workload cluster."}, []string{"cluster_name", "cluster_namespace"})
	lastProbe = prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "capi_cluster_cache_healthcheck", Help: "1 when the last probe was answered."}, []string{"cluster_name", "cluster_namespace"})
	probes    = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "capi_cluster_cache_healthchecks_total", Help: "Probes, by result."}, []string{"cluster_name", "cluster_namespace", "status"})
)

// Collectors returns the metrics of all connections.
func Collectors() []prometheus.Collector {
	return []prometheus.Collector{connected, lastProbe, probes}
}

func reportConnection(key types.NamespacedName, up bool) {
	connected.WithLabelValues(key.Name, key.Namespace).Set(metrics.OneIf(up))
}

func reportProbe(key types.NamespacedName, answered bool) {
	status := "error"
	if answered {
		status = "success"
	}
	lastProbe.WithLabelValues(key.Name, key.Namespace).Set(metrics.OneIf(answered))
	probes.WithLabelValues(key.Name, key.Namespace, status).Inc()
}

func forgetMetrics(key types.NamespacedName) {
	for _, vector := range []*prometheus.MetricVec{connected.MetricVec, lastProbe.MetricVec, probes.MetricVec} {
		vector.DeletePartialMatch(prometheus.Labels{"cluster_name": key.Name, "cluster_namespace": key.Namespace})
	}
}
