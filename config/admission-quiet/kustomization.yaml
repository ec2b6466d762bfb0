# Needs Kubernetes 1.36.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../admission
- quiet_fence.yaml
