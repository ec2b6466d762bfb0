# GKE admits a Pod of a system priority class only under a quota for that class. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: mhc-manager
  namespace: mhc-manager-system
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}
