# Many small Clusters that get the same rollouts. Label each Cluster tier=edge.
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: FleetRemediationPolicy
metadata:
  name: edge
spec:
  clusterSelector:
    matchLabels:
      tier: edge
  # For each Cluster, unless its own RemediationPolicy says otherwise.
  defaults:
    breaker:
      # A percentage of a small pool would round down to 0.
      minAllowed: 1
    pace:
      maxInFlight: 1
      retry:
        limit: 3
  # Over all of them together: one bad rollout costs at most 30 Machines an hour.
  limits:
    maxInFlight: 10
    rate:
      limit: 30
      perSeconds: 3600
