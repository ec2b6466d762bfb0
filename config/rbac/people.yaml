# Roles for the users of `kubectl mhc`. None is bound, and none reads a kubeconfig Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager-viewer
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines, machinehealthchecks, machinedeployments, machinesets, machinepools]
  verbs: [get, list, watch]
- apiGroups: [healthcheck.cluster.x-k8s.io]
  resources: [remediationpolicies, fleetremediationpolicies, machineremediations]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [metal3remediationtemplates, hcloudremediationtemplates, hetznerbaremetalremediationtemplates, metal3remediations, hcloudremediations, hetznerbaremetalremediations]
  verbs: [get, list]
# For kubectl describe.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
# These tell whether mhc-manager is running, and whether the built-in controller is disabled.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings, mutatingadmissionpolicybindings]
  resourceNames: [mhc-manager-fence, mhc-manager-failover, mhc-manager-quiet-fence, mhc-manager-quiet-failover]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager-on-call
rules:
# pause, resume and remediate set annotations. RBAC cannot narrow a patch to those.
- apiGroups: [cluster.x-k8s.io]
  resources: [machines, machinehealthchecks]
  verbs: [patch]
- apiGroups: [healthcheck.cluster.x-k8s.io]
  resources: [machineremediations]
  verbs: [patch]
# The rest is the viewer's.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines, machinehealthchecks, machinedeployments, machinesets, machinepools]
  verbs: [get, list, watch]
- apiGroups: [healthcheck.cluster.x-k8s.io]
  resources: [remediationpolicies, fleetremediationpolicies, machineremediations]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [metal3remediationtemplates, hcloudremediationtemplates, hetznerbaremetalremediationtemplates, metal3remediations, hcloudremediations, hetznerbaremetalremediations]
  verbs: [get, list]
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings, mutatingadmissionpolicybindings]
  resourceNames: [mhc-manager-fence, mhc-manager-failover, mhc-manager-quiet-fence, mhc-manager-quiet-failover]
  verbs: [get]
