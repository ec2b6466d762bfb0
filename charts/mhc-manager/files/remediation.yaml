# Collects the rights on remediation kinds. Cluster API's own aggregation label would bring
# every right that a provider gives the core manager.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager-remediation
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      healthcheck.cluster.x-k8s.io/aggregate-to-manager: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mhc-manager-remediation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mhc-manager-remediation}
subjects:
- {kind: ServiceAccount, name: mhc-manager, namespace: mhc-manager-system}
---
# This is bound by itself. If it were aggregated, deleting both at once would have Kubernetes make the other again.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager-known-remediators
rules:
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [metal3remediationtemplates, hcloudremediationtemplates, hetznerbaremetalremediationtemplates]
  verbs: [get]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [metal3remediations, hcloudremediations, hetznerbaremetalremediations]
  verbs: [list, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mhc-manager-known-remediators
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mhc-manager-known-remediators}
subjects:
- {kind: ServiceAccount, name: mhc-manager, namespace: mhc-manager-system}
