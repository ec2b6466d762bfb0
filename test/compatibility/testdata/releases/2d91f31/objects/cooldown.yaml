# Stored at 2026-12-25T16:38:59Z.
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:53Z"
  name: NAMESPACE-a
  uid: 677c1bf4-b8cd-466c-bce1-9039d6d9c1cd
spec:
  providerID: sim://NAMESPACE-a
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  conditions:
  - lastHeartbeatTime: "2026-12-25T14:38:53Z"
    lastTransitionTime: "2026-12-25T14:38:53Z"
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T14:38:53Z"
    lastTransitionTime: "2026-12-25T14:38:53Z"
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T14:38:53Z"
    lastTransitionTime: "2026-12-25T14:38:53Z"
    status: "False"
    type: PIDPressure
  - lastHeartbeatTime: "2026-12-25T15:38:58Z"
    lastTransitionTime: "2026-12-25T15:38:58Z"
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:54Z"
  name: NAMESPACE-b
  uid: b2f1a658-feeb-40a8-a66e-0c6933435e93
spec:
  providerID: sim://NAMESPACE-b
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  conditions:
  - lastHeartbeatTime: "2026-12-25T14:38:54Z"
    lastTransitionTime: "2026-12-25T14:38:54Z"
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T14:38:54Z"
    lastTransitionTime: "2026-12-25T14:38:54Z"
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T14:38:54Z"
    lastTransitionTime: "2026-12-25T14:38:54Z"
    status: "False"
    type: PIDPressure
  - lastHeartbeatTime: "2026-12-25T16:38:59Z"
    lastTransitionTime: "2026-12-25T16:38:59Z"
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
  creationTimestamp: "2026-12-25T16:38:54Z"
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
  uid: f5d6fec3-dcf1-4d77-b472-b64673bbbf32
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
  - lastTransitionTime: "2026-12-25T16:38:58Z"
    message: '* Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:58Z
      (timeout 5m0s, reason NodeStatusUnknown)'
    observedGeneration: 1
    reason: UnhealthyNode
    status: "False"
    type: HealthCheckSucceeded
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:58Z"
        message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:58Z
          (timeout 5m0s, reason NodeStatusUnknown)
        reason: UnhealthyNode
        severity: Warning
        status: "False"
        type: HealthCheckSucceeded
  nodeRef:
    name: NAMESPACE-a
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-25T16:38:54Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
    cluster.x-k8s.io/deployment-name: workers
    role: worker
  name: b
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: MachineSet
    name: workers-1
    uid: "1"
  uid: 5494f50c-8b89-41ae-88e9-edaac31b7aec
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: b
  providerID: sim://NAMESPACE-b
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:59Z"
    message: ""
    observedGeneration: 1
    reason: HealthCheckSucceeded
    status: "True"
    type: HealthCheckSucceeded
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:59Z"
        status: "True"
        type: HealthCheckSucceeded
  nodeRef:
    name: NAMESPACE-b
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  annotations:
    healthcheck.cluster.x-k8s.io/clocks: '{"cooldownFrom":"2026-12-25T16:39:00Z","cooldownAfter":"the
      breaker cleared"}'
  creationTimestamp: "2026-12-25T16:38:55Z"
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
  uid: 82c753ac-5efc-4491-97ff-da6e49c19c62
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
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: 1
  selector:
    matchLabels:
      role: worker
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:56Z"
    message: Reconciled by mhc-manager (instance default)
    observedGeneration: 1
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-25T16:38:59Z"
    message: ""
    observedGeneration: 1
    reason: RemediationAllowed
    status: "True"
    type: RemediationAllowed
  - lastTransitionTime: "2026-12-25T16:38:58Z"
    message: |-
      Failed:
      * a: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:58Z (timeout 5m0s, reason NodeStatusUnknown); held by Cooldown: the breaker cleared, and no repair starts until 2026-12-25T17:39:00Z
    observedGeneration: 1
    reason: MachinesFailed
    status: "False"
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: ""
    observedGeneration: 1
    reason: Reachable
    status: "True"
    type: WorkloadClusterReachable
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: RemediationPolicy p is in force
    observedGeneration: 1
    reason: Enforced
    status: "True"
    type: PolicyEnforced
  - lastTransitionTime: "2026-12-25T16:38:58Z"
    message: '* a: held by Cooldown: the breaker cleared, and no repair starts until
      2026-12-25T17:39:00Z'
    observedGeneration: 1
    reason: Cooldown
    status: "True"
    type: RemediationHeld
  currentHealthy: 1
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:59Z"
        status: "True"
        type: RemediationAllowed
  expectedMachines: 2
  observedGeneration: 1
  remediationsAllowed: 0
  targets:
  - a
  - b
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  creationTimestamp: "2026-12-25T16:38:53Z"
  generation: 1
  name: p
  namespace: NAMESPACE
  uid: 167f488b-e88f-4f12-ac68-e52a0e368df4
spec:
  breaker:
    cooldownSeconds: 3600
  healthCheckSelector: {}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:56Z"
    message: ""
    observedGeneration: 1
    reason: Enforced
    status: "True"
    type: PolicyEnforced
  healthCheckCount: 1
  healthChecks:
  - mhc
  held:
  - healthCheck: mhc
    message: |-
      * a: held by Breaker: the breaker of MachineHealthCheck mhc is tripped; it waits until enough Machines recover, or the limit is changed
      * b: held by Breaker: the breaker of MachineHealthCheck mhc is tripped; it waits until enough Machines recover, or the limit is changed
    reason: Breaker
  inFlightCount: 0
  observedGeneration: 1
