apiVersion: v1
kind: ResourceQuota
metadata:
  name: by-hand
  namespace: mhc-manager-system
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}
