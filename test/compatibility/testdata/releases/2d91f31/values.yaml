image: registry.example/mhc:1 # gives registry.example/mhc:1
imagePullSecrets: [{name: pull-secret}] # gives pull-secret
replicas: 3 # gives replicas: 3
instance: eu # gives --instance=eu
watchNamespace: tenant # gives --namespace=tenant
clusterSelector: region=eu # gives --cluster-selector=region=eu
extraArgs: [--sync-period=1m] # gives --sync-period=1m
resources: {limits: {memory: 321Mi}} # gives 321Mi
priorityClassName: very-important # gives very-important
nodeSelector: {pool: management-pool} # gives management-pool
tolerations: [{key: dedicated-taint, operator: Exists}] # gives dedicated-taint
fence:
  enabled: true # gives kind: ValidatingAdmissionPolicy
  quiet: false # removes kind: MutatingAdmissionPolicy
monitoring:
  enabled: true # gives kind: ServiceMonitor
  labels: {release: our-prometheus} # gives our-prometheus
