package operator

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/flags"

	"github.com/mhc-manager/mhc-manager/internal/operator/handover"
	"github.com/mhc-manager/mhc-manager/internal/shared/stored"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// Options are the operator's flags.
type Options struct {
	kubeconfig, namespace, watchFilter, clusterSelector, instance string

	leaderElect                               bool
	leaseNamespace                            string
	leaseDuration, renewDeadline, retryPeriod time.Duration
	failoverAfter                             time.Duration

	healthAddress, profilerAddress string
	diagnostics                    flags.ManagerOptions

	syncPeriod         time.Duration
	qps                float32
	burst, concurrency int

	historyMaxAge   time.Duration
	historyMaxCount int
	dryRun          bool

	verbosity int
	logFormat string
}

// AddFlags spells each flag as Cluster API's manager does, where it has one.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.kubeconfig, "kubeconfig", "", "Kubeconfig of the management cluster. The default is $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount.")
	fs.StringVar(&o.namespace, "namespace", "", "Look after the Clusters of this namespace only.")
	fs.StringVar(&o.watchFilter, "watch-filter", "", "Look after only the Clusters whose label "+clusterv1.WatchLabel+" has this value.")
	fs.StringVar(&o.clusterSelector, "cluster-selector", "", "Look after only the Clusters that match this label selector.")
	fs.StringVar(&o.instance, "instance", "default", "Name in this instance's claims and Lease. Instances with different scopes need different names.")
	fs.BoolVar(&o.dryRun, "dry-run", false, "Claim nothing and write nothing; log and count what would be done.")

	fs.BoolVar(&o.leaderElect, "leader-elect", false, "Elect one active replica.")
	fs.StringVar(&o.leaseNamespace, "leader-elect-resource-namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), "mhc-manager-system"), "Namespace of the Lease.")
	fs.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long the other replicas wait for a silent leader.")
	fs.DurationVar(&o.renewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long a leader goes on without renewing its Lease.")
	fs.DurationVar(&o.retryPeriod, "leader-elect-retry-period", 2*time.Second, "Interval between attempts to take or renew the Lease.")
	fs.Var((*text.Duration)(&o.failoverAfter), "failover-after", "Let the built-in controller take over once the Lease has not been renewed for this long, such as 10m. 0 is never. Needs --leader-elect.")

	fs.StringVar(&o.healthAddress, "health-addr", ":9440", "Address of /healthz and /readyz.")
	fs.StringVar(&o.profilerAddress, "profiler-address", "", "Address of an unauthenticated pprof endpoint, such as localhost:6060.")
	flags.AddManagerOptions(fs, &o.diagnostics)
	for name, usage := range map[string]string{
		"diagnostics-address":   "Address of /metrics and /debug/pprof, served over HTTPS to authorized clients. 0 turns it off.",
		"insecure-diagnostics":  "Serve /metrics over HTTP to anyone, and no /debug/pprof.",
		"tls-min-version":       "Lowest TLS version of the diagnostics endpoint.",
		"tls-cipher-suites":     "Cipher suites of the diagnostics endpoint, by their names in Go.",
		"tls-curve-preferences": "Key exchanges of the diagnostics endpoint, by their numbers in Go.",
	} {
		fs.Lookup(name).Usage = usage
	}

	fs.DurationVar(&o.syncPeriod, "sync-period", 10*time.Minute, "Longest time between two passes over a Cluster.")
	fs.Float32Var(&o.qps, "kube-api-qps", 100, "Requests a second to the management cluster, for each kind. Withdrawals have as many again.")
	fs.IntVar(&o.burst, "kube-api-burst", 200, "Requests that may be made at once above that rate.")
	fs.IntVar(&o.concurrency, "machinehealthcheck-concurrency", 50, "Clusters reconciled at the same time, those that wait for a slow API server aside.")
	o.historyMaxAge = stored.DefaultMaxAge
	fs.Var((*text.Duration)(&o.historyMaxAge), "history-max-age", "Age at which a finished MachineRemediation is pruned, like 400d. 0 is never.")
	fs.IntVar(&o.historyMaxCount, "history-max-count", stored.DefaultMaxCount, "Finished MachineRemediations kept for each Cluster. 0 is all.")

	fs.IntVarP(&o.verbosity, "v", "v", 2, "Log level, from 0 to 4.")
	fs.StringVar(&o.logFormat, "logging-format", "text", "Log format: text or json.")
}

func (o *Options) validate() error {
	var errs []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	require(len(validation.IsDNS1123Label(o.instance)) == 0, "--instance is %q: use at most 63 lower-case letters, digits and hyphens", o.instance)
	require(o.namespace == "" || len(validation.IsDNS1123Label(o.namespace)) == 0, "--namespace is %q: name one namespace", o.namespace)
	require(o.syncPeriod >= time.Second, "--sync-period is %s: use 1s or more", o.syncPeriod)
	require(o.concurrency >= 1, "--machinehealthcheck-concurrency is %d: use 1 or more", o.concurrency)
	require(o.qps > 0 && o.burst > 0, "--kube-api-qps and --kube-api-burst must be above 0")
	require(o.historyMaxAge >= 0 && o.historyMaxCount >= 0, "--history-max-age and --history-max-count must be 0 or more")
	require(o.leaseDuration > o.renewDeadline && o.renewDeadline*5 > o.retryPeriod*6 && o.retryPeriod > 0,
		"--leader-elect-lease-duration must exceed --leader-elect-renew-deadline, and that 1.2 times --leader-elect-retry-period")
	require(o.failoverAfter == 0 || o.leaderElect, "--failover-after goes by the leader election Lease: add --leader-elect, or set --failover-after=0")
	require(o.failoverAfter == 0 || o.failoverAfter >= o.leaseDuration,
		"--failover-after is %s: use 0 for never, or at least --leader-elect-lease-duration (%s), so that a leader has stopped writing by then", o.failoverAfter, o.leaseDuration)
	return errors.Join(errs...)
}

func (o *Options) scope() (handover.Scope, error) {
	selector, err := labels.Parse(o.clusterSelector)
	if err != nil {
		return handover.Scope{}, fmt.Errorf("--cluster-selector is %q, which is not a label selector like env=staging: %w", o.clusterSelector, err)
	}
	if strings.TrimSpace(o.watchFilter) != "" {
		filter, err := labels.NewRequirement(clusterv1.WatchLabel, selection.Equals, []string{o.watchFilter})
		if err != nil {
			return handover.Scope{}, fmt.Errorf("--watch-filter is %q, which is not a label value: %w", o.watchFilter, err)
		}
		selector = selector.Add(*filter)
	}
	return handover.Scope{Instance: o.instance, Clusters: selector}, nil
}
