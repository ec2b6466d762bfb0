# The image that `make image push IMG=…` made.
image: mhc-manager:dev
imagePullSecrets: []

replicas: 2
# By default replicas run on different Nodes where there are several, and an upgrade replaces all at once.
topologySpreadConstraints: []
updateStrategy: {}
podDisruptionBudget:
  enabled: true
  # minAvailable, if it is set, takes the place of this.
  maxUnavailable: 1

# The scope. See `mhc-manager --help`.
instance: ""
watchNamespace: ""
clusterSelector: ""
extraArgs: []
# Such as HTTPS_PROXY and NO_PROXY.
extraEnv: []

# The built-in controller takes over once mhc-manager has been down for this long. 0 is never.
failoverAfter: 10m

# Finished repairs are kept for 30d, and 200 for each Cluster, unless these say otherwise. 0 is no limit.
history: {}
#  maxAge: 400d
#  maxCount: 2000

resources:
  requests: {cpu: 20m, memory: 96Mi}
# A system class comes with the ResourceQuota that GKE asks for.
priorityClassName: system-cluster-critical
nodeSelector: {}
affinity: {}
tolerations:
- {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
- {key: node-role.kubernetes.io/master, effect: NoSchedule}

# For every object but the CRDs. Pods get the labels too.
commonLabels: {}
commonAnnotations: {}
podLabels: {}
podAnnotations: {}

fence:
  # The admission policy that disables the built-in controller. Turn it off only where none runs.
  enabled: true
  # Adds the MutatingAdmissionPolicy that keeps the core manager's log quiet, where the cluster serves that kind.
  quiet: true

# A ServiceMonitor and a PrometheusRule, for the Prometheus Operator.
monitoring:
  enabled: false
  labels: {}
serviceMonitor:
  # The ServiceMonitor alone, without the alerts.
  enabled: false
  labels: {}
  interval: ""
  scrapeTimeout: ""
  relabelings: []
  metricRelabelings: []
