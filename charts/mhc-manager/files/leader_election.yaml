apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mhc-manager-leader-election
  namespace: mhc-manager-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mhc-manager-leader-election
  namespace: mhc-manager-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mhc-manager-leader-election}
subjects:
- {kind: ServiceAccount, name: mhc-manager, namespace: mhc-manager-system}
