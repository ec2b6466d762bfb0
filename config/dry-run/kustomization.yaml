# A trial in a namespace of its own: one replica, read-only rights, no CRDs and no admission policy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mhc-manager-trial
resources:
- rbac.yaml
- ../manager
patches:
- patch: |-
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: mhc-manager, namespace: mhc-manager-system}
    spec:
      replicas: 1
      template:
        spec:
          priorityClassName: null
          containers:
          - name: manager
            args: [--dry-run]
