apiVersion: apps/v1
kind: Deployment
metadata:
  name: mhc-manager
  namespace: mhc-manager-system
  labels:
    app.kubernetes.io/name: mhc-manager
spec:
  replicas: 2
  # A Pod of the first release lets no other onto its Node, so with one Node it has to go first.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
  selector:
    matchLabels:
      app.kubernetes.io/name: mhc-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mhc-manager
    spec:
      serviceAccountName: mhc-manager
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # Replicas run on different Nodes, unless there is only one.
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: mhc-manager
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, effect: NoSchedule}
      containers:
      - name: manager
        image: mhc-manager:dev
        args: [--leader-elect, --failover-after=10m]
        # With these, a management cluster that manages itself is reached at its in-cluster address.
        env:
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        ports:
        - {name: health, containerPort: 9440}
        - {name: metrics, containerPort: 8443}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
        resources:
          requests: {cpu: 20m, memory: 96Mi}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mhc-manager
  namespace: mhc-manager-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: mhc-manager
---
apiVersion: v1
kind: Service
metadata:
  name: mhc-manager-metrics
  namespace: mhc-manager-system
  labels:
    app.kubernetes.io/name: mhc-manager
spec:
  selector:
    app.kubernetes.io/name: mhc-manager
  ports:
  - {name: metrics, port: 8443, targetPort: metrics}
