apiVersion: v1
kind: ServiceAccount
metadata:
  name: mhc-manager
  namespace: mhc-manager-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
# Machines are patched only to remove a pause that has expired.
- apiGroups: [cluster.x-k8s.io]
  resources: [machines, machinehealthchecks]
  verbs: [get, list, watch, patch]
- apiGroups: [cluster.x-k8s.io]
  resources: [machines/status, machinehealthchecks/status]
  verbs: [patch]
# A pool's size tells whether a replacement is coming, its template whether a retry stop is over, and its annotations whether it is paused.
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments, machinesets, machinepools]
  verbs: [get]
# A paused MachineDeployment keeps its Cluster from the built-in controller.
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments]
  verbs: [list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get]
# patch removes a pause that has expired.
- apiGroups: [healthcheck.cluster.x-k8s.io]
  resources: [remediationpolicies, fleetremediationpolicies]
  verbs: [get, list, watch, patch]
- apiGroups: [healthcheck.cluster.x-k8s.io]
  resources: [remediationpolicies/status, fleetremediationpolicies/status]
  verbs: [update]
- apiGroups: [healthcheck.cluster.x-k8s.io]
  resources: [machineremediations]
  verbs: [get, list, watch, create, patch, delete]
# status.deprecated is written only where the CRD has it.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [machines.cluster.x-k8s.io, machinehealthchecks.cluster.x-k8s.io]
  verbs: [get]
# Kubeconfig Secrets are read one by one, and never cached.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# The diagnostics endpoint checks its callers.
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
  name: mhc-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mhc-manager}
subjects:
- {kind: ServiceAccount, name: mhc-manager, namespace: mhc-manager-system}
