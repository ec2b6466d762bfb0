# Cloud servers with node-problem-detector conditions, rebooted through a template.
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
    nodeStartupTimeoutSeconds: 600
    unhealthyNodeConditions:
    - {type: Ready, status: Unknown, timeoutSeconds: 600}
    - {type: Ready, status: "False", timeoutSeconds: 300}
    - {type: ReadonlyFilesystem, status: "True", timeoutSeconds: 120}
    - {type: KernelDeadlock, status: "True", timeoutSeconds: 120}
    - {type: ServiceNotRecovering, status: "True", timeoutSeconds: 60}
    - {type: VerityCorruption, status: "True", timeoutSeconds: 60}
  remediation:
    triggerIf:
      unhealthyInRange: "[0-2]"
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: HCloudRemediationTemplate, name: reboot}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: demo-control-plane
spec:
  clusterName: demo
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane: ""
  checks:
    nodeStartupTimeoutSeconds: 1800
    unhealthyNodeConditions:
    - {type: Ready, status: Unknown, timeoutSeconds: 600}
    - {type: Ready, status: "False", timeoutSeconds: 300}
    - {type: ReadonlyFilesystem, status: "True", timeoutSeconds: 120}
    - {type: KernelDeadlock, status: "True", timeoutSeconds: 120}
    - {type: ServiceNotRecovering, status: "True", timeoutSeconds: 60}
    - {type: VerityCorruption, status: "True", timeoutSeconds: 60}
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: 1
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: HCloudRemediationTemplate, name: reboot}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HCloudRemediationTemplate
metadata:
  name: reboot
spec:
  template:
    spec:
      strategy: {type: Reboot, retryLimit: 1, timeout: 300s}
