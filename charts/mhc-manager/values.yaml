# The image that `make image push IMG=…` made.
image: mhc-manager:dev
imagePullSecrets: []

replicas: 2
# By default replicas run on different Nodes where there are several, and an upgrade replaces all at once.
topologySpreadConstraints: []
updateStrategy: {}

# The scope. See `mhc-manager --help`.
instance: ""
watchNamespace: ""
clusterSelector: ""
extraArgs: []

# The built-in controller takes over once mhc-manager has been down for this long. 0 is never.
failoverAfter: 10m

resources:
  requests: {cpu: 20m, memory: 96Mi}
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations:
- {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
- {key: node-role.kubernetes.io/master, effect: NoSchedule}

fence:
  # The admission policy that disables the built-in controller. Turn it off only where none runs.
  enabled: true
  # Adds the MutatingAdmissionPolicy that keeps the core manager's log quiet, where the cluster serves that kind.
  quiet: true

# A ServiceMonitor and a PrometheusRule, for the Prometheus Operator.
monitoring:
  enabled: false
  labels: {}
