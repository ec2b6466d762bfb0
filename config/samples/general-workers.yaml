# Workers, in the v1beta1 spelling. Of 10 Machines, 2 that are down are repaired, and 3 are not.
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
