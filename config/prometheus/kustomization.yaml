# For the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- service_monitor.yaml
- prometheus_rule.yaml
