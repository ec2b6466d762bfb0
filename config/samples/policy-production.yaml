# Production in a cloud, for every MachineHealthCheck of a namespace. It keeps each check's own action.
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  name: production
spec:
  healthCheckSelector: {}
  detection:
    timeoutClock: Continuous
    startupEndsAt: NodeReady
    provisioningTimeoutSeconds: 1800
    nodeDeletedGraceSeconds: 60
    updateGraceSeconds: 1800
    flapping: {failures: 4, withinSeconds: 3600}
    unhealthyNodeTaints:
    - {key: node.cloudprovider.kubernetes.io/uninitialized, timeoutSeconds: 900}
    nodeDeletingTimeoutSeconds: 1800
    plannedWork:
      # kured sets one of these, by its version, when it runs with --annotate-nodes.
      nodeAnnotations: [weave.works/kured-reboot-in-progress, kured.dev/kured-reboot-in-progress]
      graceSeconds: 3600
  breaker:
    minAllowed: 1
    ignore: [Starting, Deleting]
    cooldownSeconds: 300
    failureDomain: {unhealthyPercent: 55, minUnhealthy: 3}
    cluster: {unhealthyPercent: 55, minUnhealthy: 2}
  pace:
    # Rounded up. Under a fixed number, the repairs of a large pool would queue.
    maxInFlight: 10%
    rate: {limit: 10, perSeconds: 3600}
    retry: {limit: 3, backoffSeconds: 60, stableSeconds: 3600}
  recovery:
    healthyForSeconds: 300
