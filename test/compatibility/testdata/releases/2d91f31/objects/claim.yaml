# Stored at 2026-12-25T16:38:54Z.
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  name: NAMESPACE-a
  uid: 04b6e93c-04e3-42e8-9fce-6605f0736c16
spec:
  providerID: sim://NAMESPACE-a
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  conditions:
  - lastHeartbeatTime: "2026-12-25T14:38:50Z"
    lastTransitionTime: "2026-12-25T14:38:50Z"
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T14:38:50Z"
    lastTransitionTime: "2026-12-25T14:38:50Z"
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T14:38:50Z"
    lastTransitionTime: "2026-12-25T14:38:50Z"
    status: "False"
    type: PIDPressure
  - lastHeartbeatTime: "2026-12-25T14:38:50Z"
    lastTransitionTime: "2026-12-25T14:38:50Z"
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
    cluster.x-k8s.io/deployment-name: workers
    role: worker
  name: a
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: MachineSet
    name: workers-1
    uid: "1"
  uid: d18a5a9a-a5b8-4acf-a55d-8746ebe36e43
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: a
  providerID: sim://NAMESPACE-a
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: ""
    observedGeneration: 1
    reason: HealthCheckSucceeded
    status: "True"
    type: HealthCheckSucceeded
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:53Z"
        status: "True"
        type: HealthCheckSucceeded
  nodeRef:
    name: NAMESPACE-a
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  creationTimestamp: "2026-12-25T16:38:51Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: mhc
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: 2bb377ba-0d6d-4905-9003-033a6fbbed1f
spec:
  checks:
    nodeStartupTimeoutSeconds: 600
    unhealthyNodeConditions:
    - status: Unknown
      timeoutSeconds: 300
      type: Ready
    - status: "False"
      timeoutSeconds: 300
      type: Ready
  clusterName: demo
  selector:
    matchLabels:
      role: worker
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: Reconciled by mhc-manager (instance eu)
    observedGeneration: 1
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: ""
    observedGeneration: 1
    reason: RemediationAllowed
    status: "True"
    type: RemediationAllowed
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: ""
    observedGeneration: 1
    reason: MachinesHealthy
    status: "True"
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: ""
    observedGeneration: 1
    reason: Reachable
    status: "True"
    type: WorkloadClusterReachable
  currentHealthy: 1
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:53Z"
        status: "True"
        type: RemediationAllowed
  expectedMachines: 1
  observedGeneration: 1
  remediationsAllowed: 1
  targets:
  - a
