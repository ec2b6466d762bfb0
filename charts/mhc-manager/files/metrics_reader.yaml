# Bind this to the ServiceAccount that scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
