# The infrastructure provider reports health: by InfrastructureReady=False, or by setting
# cluster.x-k8s.io/remediate-machine. Removing that annotation cancels a repair that has not started.
# unhealthyMachineConditions needs Cluster API 1.12 or newer.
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
    unhealthyMachineConditions:
    - {type: InfrastructureReady, status: "False", timeoutSeconds: 300}
