# Workers that Metal3 reboots, in the v1beta1 spelling.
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
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: Metal3RemediationTemplate
    name: reboot
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: Metal3RemediationTemplate
metadata:
  name: reboot
spec:
  template:
    spec:
      strategy: {type: Reboot, retryLimit: 2, timeout: 300s}
