package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// A busy machine may keep a simulated kubelet from renewing its Lease for some seconds.
const defaultNodeGrace = 30 * time.Second

// controllersAct is false where tests make Machines by hand, whose owners do not exist and whose Nodes have no kubelet.
func (o Options) controllersAct() bool {
	return !o.NoCore && !o.WebhooksOnly
}

func (o Options) nodeGrace() time.Duration {
	return cmp.Or(o.NodeGrace, defaultNodeGrace)
}

// runBeside starts kube-controller-manager or kube-scheduler, which then listens on no port.
func (s *Sandbox) runBeside(server *APIServer, name string, args ...string) error {
	binary, err := Tool(name)
	if err == nil {
		_, err = s.Launch(name, binary, append(args, "--kubeconfig="+server.Kubeconfig, "--secure-port=0", "--leader-elect=false")...)
	}
	return err
}

func (s *Sandbox) startManagementControllers() error {
	controllers := []string{"clusterrole-aggregation"}
	if s.options.controllersAct() {
		controllers = append(controllers, "garbage-collector", "namespace", "deployment", "replicaset", "resourcequota")
	}
	if s.options.Pods {
		if err := s.runBeside(s.Management, "kube-scheduler"); err != nil {
			return err
		}
	}
	return s.runBeside(s.Management, "kube-controller-manager", "--controllers="+strings.Join(controllers, "-controller,")+"-controller")
}

func (s *Sandbox) startNodeLifecycle() error {
	return s.runBeside(s.Workload, "kube-controller-manager", "--controllers=node-lifecycle-controller",
		"--node-monitor-period=1s", "--node-monitor-grace-period="+s.options.nodeGrace().String())
}

// admitPodsAsGKE has Pods get their tokens, and a system priority class need a ResourceQuota.
func (s *Sandbox) admitPodsAsGKE(env *envtest.Environment) error {
	file, err := s.WriteFile([]byte(`
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: ResourceQuota
  configuration:
    apiVersion: apiserver.config.k8s.io/v1
    kind: ResourceQuotaConfiguration
    limitedResources:
    - resource: pods
      matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}]
`))
	env.ControlPlane.GetAPIServer().Configure().Set("admission-control-config-file", file).Disable("disable-admission-plugins")
	return err
}

// AwaitRoles waits until kube-controller-manager has brought each aggregated ClusterRole up to date.
func (s *Sandbox) AwaitRoles(ctx context.Context) error {
	return Await(ctx, 2*time.Minute, func() error {
		var roles rbacv1.ClusterRoleList
		if err := s.Management.List(ctx, &roles); err != nil {
			return err
		}
		for _, whole := range roles.Items {
			if whole.AggregationRule == nil {
				continue
			}
			for _, part := range roles.Items {
				if !slices.ContainsFunc(whole.AggregationRule.ClusterRoleSelectors, func(selector metav1.LabelSelector) bool {
					return labels.SelectorFromSet(selector.MatchLabels).Matches(labels.Set(part.Labels))
				}) {
					continue
				}
				for _, rule := range part.Rules {
					if !slices.ContainsFunc(whole.Rules, func(has rbacv1.PolicyRule) bool { return has.String() == rule.String() }) {
						return fmt.Errorf("ClusterRole %s lacks a rule of %s", whole.Name, part.Name)
					}
				}
			}
		}
		return nil
	})
}
