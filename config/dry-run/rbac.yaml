apiVersion: v1
kind: Namespace
metadata:
  name: mhc-manager-trial
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mhc-manager
  namespace: mhc-manager-trial
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager-dry-run
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines, machinehealthchecks, machinedeployments]
  verbs: [get, list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinesets, machinepools]
  verbs: [get]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get]
- apiGroups: [healthcheck.cluster.x-k8s.io]
  resources: [remediationpolicies, fleetremediationpolicies, machineremediations]
  verbs: [list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [metal3remediationtemplates, hcloudremediationtemplates, hetznerbaremetalremediationtemplates]
  verbs: [get]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [metal3remediations, hcloudremediations, hetznerbaremetalremediations]
  verbs: [list]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
# Reviews are questions about the callers of the diagnostics endpoint; they store nothing.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mhc-manager-dry-run
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mhc-manager-dry-run}
subjects:
- {kind: ServiceAccount, name: mhc-manager, namespace: mhc-manager-trial}
