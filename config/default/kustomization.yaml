# Everything. To uninstall, delete config/operator instead: deleting the CRDs deletes all policies and history.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../crd
- ../operator
