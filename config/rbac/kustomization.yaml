apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- manager.yaml
- leader_election.yaml
- remediation.yaml
- metrics_reader.yaml
- people.yaml
