apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: mhc-manager
  namespace: mhc-manager-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: mhc-manager
  endpoints:
  - port: metrics
    scheme: https
    # A series' namespace is that of its Cluster, not that of the operator.
    honorLabels: true
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    # The endpoint makes its own certificate at each start.
    tlsConfig: {insecureSkipVerify: true}
