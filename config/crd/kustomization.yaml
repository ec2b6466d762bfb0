apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/healthcheck.cluster.x-k8s.io_fleetremediationpolicies.yaml
- bases/healthcheck.cluster.x-k8s.io_machineremediations.yaml
- bases/healthcheck.cluster.x-k8s.io_remediationpolicies.yaml
