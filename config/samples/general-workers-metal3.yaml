# Workers that Metal3 reboots, in Cluster API's v1beta1 spelling. The policy has one replaced when Metal3 gives up, which nothing else does.
# Metal3's own v1beta2 needs its provider (CAPM3) 1.13 or newer. Before that, name v1beta1 in all three places, and write `timeout: 300s`.
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineHealthCheck
metadata:
  name: demo-workers
spec:
  clusterName: demo
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: workers
  maxUnhealthy: "20%"
  nodeStartupTimeout: 10m
  unhealthyConditions:
  - {type: Ready, status: "False", timeout: 300s}
  - {type: Ready, status: Unknown, timeout: 300s}
  - {type: DiskPressure, status: "True", timeout: 10m}
  remediationTemplate:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
    kind: Metal3RemediationTemplate
    name: reboot
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3RemediationTemplate
metadata:
  name: reboot
spec:
  template:
    spec:
      strategy: {type: Reboot, retryLimit: 2, timeoutSeconds: 300}
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  name: demo-workers
spec:
  healthCheckSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: demo
      cluster.x-k8s.io/deployment-name: workers
  steps:
  # Longer than the template's own tries, so that Metal3 gives up first, and takes the bad host out of its pool.
  - type: External
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3RemediationTemplate, name: reboot}
    timeoutSeconds: 1800
  - type: Owner
