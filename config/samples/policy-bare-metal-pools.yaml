# For bare-metal-pools.yaml: two reboots, then replacement.
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  name: bare-metal-pools
spec:
  healthCheckSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: demo
  breaker:
    ignore: [Starting]
  steps:
  - type: External
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: HetznerBareMetalRemediationTemplate, name: reboot}
    timeoutSeconds: 600
  - type: External
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: HetznerBareMetalRemediationTemplate, name: reboot}
    timeoutSeconds: 600
  - type: Owner
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalRemediationTemplate
metadata:
  name: reboot
spec:
  template:
    spec:
      strategy: {type: Reboot, retryLimit: 1, timeout: 900s}
---
# The policy comes before its check, which would otherwise repair until the policy exists.
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  name: alert-only
spec:
  healthCheckSelector:
    matchLabels:
      purpose: alert
  priority: 10
  mode: Observe
---
# Reports Unknown, and repairs nothing. The built-in controller knows no Observe, and has a new
# check until it is claimed: the limit of 0 keeps it from repairing, then and after an uninstall.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: demo-workers-unknown
  labels:
    purpose: alert
spec:
  clusterName: demo
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: workers
  checks:
    nodeStartupTimeoutSeconds: 0
    unhealthyNodeConditions:
    - {type: Ready, status: Unknown, timeoutSeconds: 300}
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: 0
