# Bare metal. Unknown may be only the network, so it is never repaired. For maintenance:
#   kubectl annotate machine NAME cluster.x-k8s.io/paused=true
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: demo-workers
spec:
  clusterName: demo
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: workers
  checks:
    nodeStartupTimeoutSeconds: 1800
    unhealthyNodeConditions:
    - {type: Ready, status: "False", timeoutSeconds: 300}
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: 1
