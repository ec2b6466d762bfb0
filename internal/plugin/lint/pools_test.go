package lint

import (
	"fmt"
	"strings"
	"testing"
)

func manifestOf(group, kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: %scluster.x-k8s.io/v1beta2, kind: %s, metadata: {name: '%s'}, spec: {%s}}\n", group, kind, name, spec)
}

// selecting is seven lines long, with its selector on the sixth and its limit on the last.
func selecting(label, limit string) string {
	return older + "  selector: {matchLabels: {" + label + "}}\n  maxUnhealthy: " + limit + "\n"
}

func topologyOf(workers string) string {
	return manifestOf("", "Cluster", "demo", "topology: {classRef: {name: c}, controlPlane: {replicas: 3}, workers: {machineDeployments: ["+workers+"]}}")
}

const (
	everyMachine = "cluster.x-k8s.io/cluster-name: demo"
	controlPlane = "cluster.x-k8s.io/control-plane: ''"
	notReady     = "unhealthyNodeConditions: [{type: Ready, status: 'False', timeoutSeconds: 300}]"
	aThird       = "healthCheck: {remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 33%}}}"
)

var (
	cluster    = manifestOf("", "Cluster", "demo", "controlPlaneRef: {name: cp}")
	kubeadm    = manifestOf("controlplane.", "KubeadmControlPlane", "cp", "replicas: 3")
	hosted     = manifestOf("controlplane.", "KamajiControlPlane", "cp", "replicas: 3")
	plainClass = manifestOf("", "ClusterClass", "c", "controlPlane: {machineInfrastructure: {}}, workers: {machineDeployments: [{class: w, metadata: {labels: {pool: small}}}]}")
	checkClass = manifestOf("", "ClusterClass", "c", "workers: {machineDeployments: [{class: w, "+aThird+"}]}")
)

var poolMistakes = map[string][]string{
	selecting("cluster.x-k8s.io/control-plane: 'true'", "1") + kubeadm:                                                                                                {"6 warning", "matches none", `the value ""`},
	selecting("pool: ''", "1") + strings.Replace(smallPool, "small", "null", 1):                                                                                       {"6 warning", "matches none"},
	selecting(everyMachine, "14%") + cluster + kubeadm + smallPool:                                                                                                    {"7 warning", "of the 7 replicas"},
	selecting(everyMachine, "20%") + cluster + hosted + smallPool:                                                                                                     {"7 warning", "of the 4 replicas"},
	selecting(controlPlane, "30%") + kubeadm:                                                                                                                          {"7 warning", "of the 3 replicas"},
	selecting("pool: small", "40%") + plainClass + topologyOf("{name: a, class: w, replicas: 2}"):                                                                     {"7 warning", "of the 2 replicas"},
	selecting(everyMachine, "10%") + plainClass + topologyOf("{name: a, class: w, replicas: 2}"):                                                                      {"7 warning", "of the 5 replicas"},
	checkClass + topologyOf("{name: a, class: w, replicas: 3}, {name: b, class: w, replicas: 4}"):                                                                     {"2 warning", "3 replicas that check demo-a"},
	checkClass + strings.Replace(topologyOf("{name: a, class: w, replicas: 2}"), "'demo'", "demo, namespace: prod", 1):                                                {"2 warning", "2 replicas that check demo-a"},
	plainClass + topologyOf("{name: a, class: w, replicas: 2, "+aThird+"}"):                                                                                           {"4 warning", "2 replicas that check demo-a"},
	selecting(everyMachine, "1") + checkClass + topologyOf("{name: a, class: w, replicas: 9}"):                                                                        {"6 warning", "overlaps MachineHealthCheck demo-a"},
	strings.Replace(checkClass, aThird, "healthCheck: {checks: {"+notReady+"}}", 1) + topologyOf("{name: a, class: w, healthCheck: {remediation: {maxInFlight: 1}}}"): {"4 warning", "replaces the whole check"},
	strings.Replace(smallPool, "replicas: 4", "remediation: {maxInFlight: 0}", 1):                                                                                     {"2 warning", "maxInFlight of 0"},
	topologyOf("{name: a, class: w, healthCheck: {remediation: {maxInFlight: 0%}}}"):                                                                                  {"2 warning", "maxInFlight of 0"},
	selecting("pool: large", "1") + smallPool:                                                                                                                         {"6 warning", "none of the pools of Cluster demo"},
	selecting("cluster.x-k8s.io/deployment-name: other", "1") + smallPool:                                                                                             {"6 warning", "none of the pools"},
	selecting("pool: large", "1") + plainClass + topologyOf("{name: a, class: w}"):                                                                                    {"6 warning", "none of the pools"},
	selecting("pool: '${SITE}-a'", "1") + strings.Replace(smallPool, "pool: small", "pool: '${SITE}-b'", 1):                                                           {"6 warning", "none of the pools"},
}

func TestPoolsAreCountedAsTheSelectorSelectsThem(t *testing.T) {
	wantOneFinding(t, poolMistakes)
	wantNoFinding(t,
		selecting(everyMachine, "15%")+cluster+kubeadm+smallPool,
		selecting(everyMachine, "20%")+plainClass+topologyOf("{name: a, class: w, replicas: 2}"),
		selecting("pool: small", "20%")+smallPool+manifestOf("", "MachineSet", "s", "clusterName: demo, replicas: 1, template: {metadata: {labels: {pool: small}}}"),
		checkClass+topologyOf("{name: a, class: w, replicas: 3, healthCheck: {enabled: false}}"),
		checkClass+topologyOf("{name: a, class: w, replicas: 3, healthCheck: {checks: {nodeStartupTimeoutSeconds: 600}}}"),
		selecting("pool: small", "0")+"---\n"+policy+"  mode: Observe\n",
	)
}

func TestAPoolThatTheInputDoesNotShowInFullRaisesNoFalseAlarm(t *testing.T) {
	wantNoFinding(t,
		selecting(everyMachine, "20%")+smallPool,
		selecting("pool: large", "1")+strings.Replace(smallPool, "pool: small", "pool: $POOL", 1),
		selecting("pool: small", "20%")+smallPool+strings.Replace(smallPool, "name: md", "name: other, namespace: default", 1),
		selecting(controlPlane+", rack: a", "1")+smallPool,
		selecting("pool: small", "1")+cluster+kubeadm,
		selecting("pool: small", "1")+topologyOf("{name: a, class: unknown}"),
		selecting("pool: '${POOL}'", "20%")+smallPool,
		selecting("cluster.x-k8s.io/set-name: md-x7k2p", "1")+smallPool,
		selecting("cluster.x-k8s.io/deployment-name: demo-a-x7k2p", "1")+plainClass+topologyOf("{name: a, class: w}"),
		selecting("pool: small", "20%")+smallPool+manifestOf("", "MachinePool", "p", "clusterName: demo, replicas: 1, template: {metadata: {labels: {pool: small}}}"),
		selecting("pool: small", "20%")+smallPool+"---\n{$patch: replace, apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: md}}\n",
	)
}
