# A recommended start for every MachineHealthCheck of a namespace. It keeps each check's own action.
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  name: production
spec:
  healthCheckSelector: {}
  detection:
    timeoutClock: Continuous
    startupEndsAt: NodeReady
    nodeDeletedGraceSeconds: 60
    updateGraceSeconds: 1800
  breaker:
    minAllowed: 1
    ignore: [Starting, Deleting]
    cooldownSeconds: 300
    failureDomain: {unhealthyPercent: 55, minUnhealthy: 3}
  pace:
    maxInFlight: 2
    retry: {limit: 3, backoffSeconds: 60, stableSeconds: 3600}
