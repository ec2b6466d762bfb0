# Stored at 2026-12-25T16:39:02Z.
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:53Z"
  name: NAMESPACE-a
  uid: dbf46e5b-957c-495a-a8ea-8c3743da5815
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
  - lastHeartbeatTime: "2026-12-25T14:38:53Z"
    lastTransitionTime: "2026-12-25T14:38:53Z"
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:51Z"
  name: NAMESPACE-control-plane
  uid: d951c28e-3aac-4eed-b5d8-9530de838667
spec:
  providerID: sim://NAMESPACE-control-plane
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  conditions:
  - lastHeartbeatTime: "2026-12-25T14:38:51Z"
    lastTransitionTime: "2026-12-25T14:38:51Z"
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T14:38:51Z"
    lastTransitionTime: "2026-12-25T14:38:51Z"
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T14:38:51Z"
    lastTransitionTime: "2026-12-25T14:38:51Z"
    status: "False"
    type: PIDPressure
  - lastHeartbeatTime: "2026-12-25T15:39:00Z"
    lastTransitionTime: "2026-12-25T15:39:00Z"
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
  name: NAMESPACE-skipped
  uid: 9b903f02-8479-47ab-8a37-3a1944a2623e
spec:
  providerID: sim://NAMESPACE-skipped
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
  - lastHeartbeatTime: "2026-12-25T14:38:54Z"
    lastTransitionTime: "2026-12-25T14:38:54Z"
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:52Z"
  name: NAMESPACE-stray
  uid: 59cb993c-deb5-46d1-bcaa-2f64ff98d7bc
spec:
  providerID: sim://NAMESPACE-stray
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  conditions:
  - lastHeartbeatTime: "2026-12-25T14:38:52Z"
    lastTransitionTime: "2026-12-25T14:38:52Z"
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T14:38:52Z"
    lastTransitionTime: "2026-12-25T14:38:52Z"
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T14:38:52Z"
    lastTransitionTime: "2026-12-25T14:38:52Z"
    status: "False"
    type: PIDPressure
  - lastHeartbeatTime: "2026-12-25T14:38:52Z"
    lastTransitionTime: "2026-12-25T14:38:52Z"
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
  uid: 75ac313a-80d5-436a-8fd5-62d52638f424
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
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: ""
    observedGeneration: 1
    reason: HealthCheckSucceeded
    status: "True"
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T15:38:58Z"
    message: by another controller
    reason: InternalError
    status: Unknown
    type: InfrastructureReady
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:57Z"
        status: "True"
        type: HealthCheckSucceeded
  nodeRef:
    name: NAMESPACE-a
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-25T16:38:51Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
    cluster.x-k8s.io/control-plane: ""
    role: worker
  name: control-plane
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: KubeadmControlPlane
    name: workers-1
    uid: "1"
  uid: 2864271a-9e5d-4e6b-a58a-65af544a5286
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  failureDomain: z
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: control-plane
  providerID: sim://NAMESPACE-control-plane
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:39:00Z"
    message: '* Node condition Ready is Unknown, unhealthy since 2026-12-25T15:39:00Z
      (timeout 5m0s, reason NodeStatusUnknown)'
    observedGeneration: 1
    reason: UnhealthyNode
    status: "False"
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T16:39:01Z"
    message: Handed to its owner by MachineHealthCheck mhc
    observedGeneration: 1
    reason: WaitingForRemediation
    status: "False"
    type: OwnerRemediated
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:39:00Z"
        message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:39:00Z
          (timeout 5m0s, reason NodeStatusUnknown)
        reason: UnhealthyNode
        severity: Warning
        status: "False"
        type: HealthCheckSucceeded
      - lastTransitionTime: "2026-12-25T16:39:01Z"
        reason: WaitingForRemediation
        severity: Warning
        status: "False"
        type: OwnerRemediated
  nodeRef:
    name: NAMESPACE-control-plane
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  annotations:
    cluster.x-k8s.io/skip-remediation: ""
  creationTimestamp: "2026-12-25T16:38:54Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
    cluster.x-k8s.io/deployment-name: workers
    role: worker
  name: skipped
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: MachineSet
    name: workers-1
    uid: "1"
  uid: ea621342-93f5-4b3b-9dcd-c3e3bbd4298e
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: skipped
  providerID: sim://NAMESPACE-skipped
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: ""
    observedGeneration: 1
    reason: HealthCheckSucceeded
    status: "True"
    type: HealthCheckSucceeded
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:57Z"
        status: "True"
        type: HealthCheckSucceeded
  nodeRef:
    name: NAMESPACE-skipped
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-25T16:38:53Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
    role: none
  name: stray
  namespace: NAMESPACE
  uid: 17c2d302-3d76-405f-b852-46e7201684f0
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: stray
  providerID: sim://NAMESPACE-stray
status:
  nodeRef:
    name: NAMESPACE-stray
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  annotations:
    healthcheck.cluster.x-k8s.io/clocks: '{"machines":{"2864271a-9e5d-4e6b-a58a-65af544a5286":{"unhealthy":{"Node
      condition Ready":{"since":"2026-12-25T15:39:00Z","status":"Unknown","changed":"2026-12-25T15:39:00Z"}}}}}'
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
  uid: e8d45cb7-9229-4b4e-beb6-3096b6f6757e
spec:
  checks:
    nodeStartupTimeoutSeconds: 600
    unhealthyMachineConditions:
    - status: Unknown
      timeoutSeconds: 60
      type: InfrastructureReady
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
  - lastTransitionTime: "2026-12-25T16:38:56Z"
    message: Reconciled by mhc-manager (instance default)
    observedGeneration: 1
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: ""
    observedGeneration: 1
    reason: RemediationAllowed
    status: "True"
    type: RemediationAllowed
  - lastTransitionTime: "2026-12-25T16:39:00Z"
    message: |-
      Failed:
      * control-plane: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:39:00Z (timeout 5m0s, reason NodeStatusUnknown); handed to KubeadmControlPlane workers-1
      Pending:
      * a: Machine condition InfrastructureReady is Unknown for InternalError, which says nothing about the Machine
      Not checked:
      * skipped: annotated cluster.x-k8s.io/skip-remediation; its Node is Ready=True
      Latest repairs:
      * control-plane: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:58Z (timeout 5m0s, reason NodeStatusUnknown); Recovered at 2026-12-25T16:38:59Z: the Machine is healthy again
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
    message: RemediationPolicy every-field is in force
    observedGeneration: 1
    reason: Enforced
    status: "True"
    type: PolicyEnforced
  - lastTransitionTime: "2026-12-25T16:39:01Z"
    message: ""
    observedGeneration: 1
    reason: NothingHeld
    status: "False"
    type: RemediationHeld
  currentHealthy: 0
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:57Z"
        status: "True"
        type: RemediationAllowed
  expectedMachines: 2
  observedGeneration: 1
  remediationsAllowed: 0
  targets:
  - a
  - control-plane
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: observes
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: f598c565-5046-4bff-b98a-1574d8da04eb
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
      cluster.x-k8s.io/deployment-name: workers
      role: worker
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:56Z"
    message: Reconciled by mhc-manager (instance default)
    observedGeneration: 1
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: ""
    observedGeneration: 1
    reason: RemediationAllowed
    status: "True"
    type: RemediationAllowed
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: |-
      Not checked:
      * skipped: annotated cluster.x-k8s.io/skip-remediation; its Node is Ready=True
    observedGeneration: 1
    reason: MachinesHealthy
    status: "True"
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: ""
    observedGeneration: 1
    reason: Reachable
    status: "True"
    type: WorkloadClusterReachable
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: 'RemediationPolicy observe is in force, and only observes: nothing is
      repaired; it overrides every-field'
    observedGeneration: 1
    reason: Observing
    status: "True"
    type: PolicyEnforced
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: ""
    observedGeneration: 1
    reason: NothingHeld
    status: "False"
    type: RemediationHeld
  currentHealthy: 1
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:57Z"
        status: "True"
        type: RemediationAllowed
  expectedMachines: 1
  observedGeneration: 1
  remediationsAllowed: 1
  targets:
  - a
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  annotations:
    cluster.x-k8s.io/paused: ""
  creationTimestamp: "2026-12-25T16:38:51Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: paused
  namespace: NAMESPACE
  uid: bb5b25aa-33f0-4f62-938c-9aca08633e66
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
      unhealthyInRange: '[5-2]'
  selector:
    matchLabels:
      role: worker
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:56Z"
    message: |-
      Reconciled by mhc-manager (instance default)
      Annotated cluster.x-k8s.io/paused
    observedGeneration: 1
    reason: Paused
    status: "True"
    type: Paused
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  creationTimestamp: "2026-12-25T16:38:51Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: storage
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: 1c2e6c89-facd-4f9a-9ab9-084afae82ae6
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
      role: storage
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:56Z"
    message: Reconciled by mhc-manager (instance default)
    observedGeneration: 1
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: ""
    observedGeneration: 1
    reason: RemediationAllowed
    status: "True"
    type: RemediationAllowed
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: No Machine matches the selector cluster.x-k8s.io/cluster-name=demo,role=storage
    observedGeneration: 1
    reason: NoTargets
    status: Unknown
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: ""
    observedGeneration: 1
    reason: Reachable
    status: "True"
    type: WorkloadClusterReachable
  currentHealthy: 0
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:57Z"
        status: "True"
        type: RemediationAllowed
  expectedMachines: 0
  observedGeneration: 1
  remediationsAllowed: 0
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  name: every-field
  namespace: NAMESPACE
  uid: 5e1115a9-6647-4297-a0c9-99eb83ff0eec
spec:
  breaker:
    cooldownSeconds: 300
    failureDomain:
      minUnhealthy: 3
      unhealthyPercent: 55
    ignore:
    - Starting
    - Deleting
    minAllowed: 1
  detection:
    nodeDeletedGraceSeconds: 60
    startupEndsAt: NodeReady
    timeoutClock: Continuous
    updateGraceSeconds: 1800
  healthCheckSelector:
    matchExpressions:
    - key: tier
      operator: NotIn
      values:
      - edge
    matchLabels:
      role: worker
  mode: Enforce
  pace:
    maxInFlight: 20%
    retry:
      backoffSeconds: 60
      limit: 3
      stableSeconds: 3600
  priority: -1
  steps:
  - skipFor:
    - NodeDeleted
    type: Owner
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: 'Overridden on observes (by observe): the highest priority applies, then
      the first by name'
    observedGeneration: 1
    reason: Enforced
    status: "True"
    type: PolicyEnforced
  healthCheckCount: 2
  healthChecks:
  - mhc
  - paused
  held:
  - healthCheck: mhc
    message: '* control-plane: held by RetryBackoff: repairs in KubeadmControlPlane
      workers-1 that did not last: 1 in a row; the next starts at 2026-12-25T16:40:01Z'
    reason: RetryBackoff
  inFlight:
  - control-plane-dc1d96-2
  inFlightCount: 1
  observedGeneration: 1
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  name: observe
  namespace: NAMESPACE
  uid: 9da41764-3bc0-44ab-a04b-30f38b5b2447
spec:
  healthCheckSelector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: workers
  mode: Observe
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:56Z"
    message: ""
    observedGeneration: 1
    reason: Observing
    status: "True"
    type: PolicyEnforced
  healthCheckCount: 1
  healthChecks:
  - observes
  inFlightCount: 0
  observedGeneration: 1
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: MachineRemediation
metadata:
  annotations:
    healthcheck.cluster.x-k8s.io/resume: ""
  creationTimestamp: "2026-12-25T16:38:59Z"
  generation: 4
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: control-plane-dc1d96-1
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: a1d04873-0810-4755-b2f9-929ea7e2e638
spec:
  causes:
  - message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:58Z
      (timeout 5m0s, reason NodeStatusUnknown)
    reason: UnhealthyNode
  clusterName: demo
  clusterUID: CLUSTER-UID
  controlPlane: true
  failureDomain: z
  finishedAt: "2026-12-25T16:38:59Z"
  healthCheck: mhc
  liftedAt: "2026-12-25T16:39:01Z"
  machineName: control-plane
  machineUID: 2864271a-9e5d-4e6b-a58a-65af544a5286
  message: the Machine is healthy again
  nodeName: NAMESPACE-control-plane
  outcome: Recovered
  policy: every-field
  pool:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: KubeadmControlPlane
    name: workers-1
  relapse:
    at: "2026-12-25T16:39:00Z"
    inARow: 1
    retryAfter: "2026-12-25T16:40:01Z"
  startedAt: "2026-12-25T16:38:58Z"
  steps:
  - endedAt: "2026-12-25T16:38:59Z"
    index: 0
    result: Recovered
    startedAt: "2026-12-25T16:38:58Z"
    type: Owner
  unhealthySince: "2026-12-25T15:38:58Z"
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: MachineRemediation
metadata:
  creationTimestamp: "2026-12-25T16:39:01Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: control-plane-dc1d96-2
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: 4b4909ff-3dbd-4a63-8956-3410ba351a34
spec:
  causes:
  - message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:39:00Z
      (timeout 5m0s, reason NodeStatusUnknown)
    reason: UnhealthyNode
  clusterName: demo
  clusterUID: CLUSTER-UID
  controlPlane: true
  failureDomain: z
  healthCheck: mhc
  machineName: control-plane
  machineUID: 2864271a-9e5d-4e6b-a58a-65af544a5286
  nodeName: NAMESPACE-control-plane
  policy: every-field
  pool:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: KubeadmControlPlane
    name: workers-1
  startedAt: "2026-12-25T16:39:01Z"
  steps:
  - index: 0
    startedAt: "2026-12-25T16:39:01Z"
    type: Owner
  unhealthySince: "2026-12-25T15:39:00Z"
