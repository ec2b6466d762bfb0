# What the first release installs, by kustomize or by Helm, but for its namespace and its CRDs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mhc-manager
  namespace: mhc-manager-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mhc-manager-leader-election
  namespace: mhc-manager-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager
rules:
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  - machinehealthchecks
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines/status
  - machinehealthchecks/status
  verbs:
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedeployments
  - machinesets
  verbs:
  - get
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - '*'
  verbs:
  - get
- apiGroups:
  - healthcheck.cluster.x-k8s.io
  resources:
  - remediationpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - healthcheck.cluster.x-k8s.io
  resources:
  - remediationpolicies/status
  verbs:
  - update
- apiGroups:
  - healthcheck.cluster.x-k8s.io
  resources:
  - machineremediations
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    healthcheck.cluster.x-k8s.io/aggregate-to-manager: "true"
  name: mhc-manager-known-remediators
rules:
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - metal3remediationtemplates
  - hcloudremediationtemplates
  - hetznerbaremetalremediationtemplates
  verbs:
  - get
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - metal3remediations
  - hcloudremediations
  - hetznerbaremetalremediations
  verbs:
  - list
  - create
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager-metrics-reader
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      healthcheck.cluster.x-k8s.io/aggregate-to-manager: "true"
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mhc-manager-remediation
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mhc-manager-leader-election
  namespace: mhc-manager-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mhc-manager-leader-election
subjects:
- kind: ServiceAccount
  name: mhc-manager
  namespace: mhc-manager-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mhc-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mhc-manager
subjects:
- kind: ServiceAccount
  name: mhc-manager
  namespace: mhc-manager-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mhc-manager-remediation
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mhc-manager-remediation
subjects:
- kind: ServiceAccount
  name: mhc-manager
  namespace: mhc-manager-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: mhc-manager
  name: mhc-manager-metrics
  namespace: mhc-manager-system
spec:
  ports:
  - name: metrics
    port: 8443
    targetPort: metrics
  selector:
    app.kubernetes.io/name: mhc-manager
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: mhc-manager
  name: mhc-manager
  namespace: mhc-manager-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: mhc-manager
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mhc-manager
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                app.kubernetes.io/name: mhc-manager
            topologyKey: kubernetes.io/hostname
      containers:
      - args:
        - --leader-elect
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        image: mhc-manager:dev
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
        name: manager
        ports:
        - containerPort: 9440
          name: health
        - containerPort: 8443
          name: metrics
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
        resources:
          requests:
            cpu: 20m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: mhc-manager
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
      - effect: NoSchedule
        key: node-role.kubernetes.io/master
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mhc-manager
  namespace: mhc-manager-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: mhc-manager
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mhc-manager-fence
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: '!(has(request.options) && has(request.options.fieldManager) && request.options.fieldManager
      == ''mhc-manager'')'
    name: written-by-another
  - expression: has(oldObject.status) && has(oldObject.status.conditions) && oldObject.status.conditions.exists(c,
      c.type == 'Paused' && has(c.message) && c.message.startsWith('Reconciled by
      mhc-manager'))
    name: claimed
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - cluster.x-k8s.io
      apiVersions:
      - v1beta2
      operations:
      - UPDATE
      resources:
      - machinehealthchecks/status
  validations:
  - expression: has(object.status) && object.status == oldObject.status
    message: mhc-manager reconciles this MachineHealthCheck, so this refusal is expected
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mhc-manager-fence
spec:
  policyName: mhc-manager-fence
  validationActions:
  - Deny
