# For cloud-pools.yaml: one reboot, then replacement. The template's own timeout is the
# longer one, or the provider would give up before the step ends.
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  name: cloud-pools
spec:
  healthCheckSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: demo
  breaker:
    ignore: [Starting]
  steps:
  - type: External
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: HCloudRemediationTemplate, name: reboot}
    timeoutSeconds: 180
    skipFor: [NodeDeleted, NodeStartupTimeout]
  - type: Owner
