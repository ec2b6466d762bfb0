# Everything but the CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- quota.yaml
- ../rbac
- ../manager
- ../admission
