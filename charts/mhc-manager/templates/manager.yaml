{{- include "mhc-manager.objects" (dict "root" . "text" (include "mhc-manager.manager" .)) }}

{{- define "mhc-manager.manager" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mhc-manager
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: mhc-manager
spec:
  replicas: {{ .Values.replicas }}
  # A Pod of the first release lets no other onto its Node, so with one Node it has to go first.
  strategy: {{ toJson (.Values.updateStrategy | default (dict "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" "100%"))) }}
  selector:
    matchLabels:
      app.kubernetes.io/name: mhc-manager
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/name" "mhc-manager") (.Values.podLabels | default dict) (.Values.commonLabels | default dict) | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: mhc-manager
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ toJson . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson . }}
      {{- else }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: mhc-manager
      {{- end }}
      containers:
      - name: manager
        image: {{ quote .Values.image }}
        args:
        - --leader-elect
        {{- if and .Values.failoverAfter .Values.fence.enabled (not (has "--leader-elect=false" .Values.extraArgs)) }}
        {{- $lease := regexReplaceAll "^.*=" (regexFind "--leader-elect-lease-duration=[^ ]+" (join " " .Values.extraArgs)) "" | default "15s" }}
        {{- $start := toDate "2006" "2000" }}
        {{- $lapse := dateModify .Values.failoverAfter $start }}
        {{- if and ($lapse.After $start) ($lapse.Before (dateModify $lease $start)) }}
        {{- fail (printf "failoverAfter is shorter than the leader election Lease: use %s or more, or 0 for never" $lease) }}
        {{- end }}
        - {{ printf "--failover-after=%v" .Values.failoverAfter | quote }}
        {{- end }}
        {{- range $flag, $value := dict "instance" .Values.instance "namespace" .Values.watchNamespace "cluster-selector" .Values.clusterSelector }}
        {{- with $value }}
        - {{ printf "--%s=%s" $flag . | quote }}
        {{- end }}
        {{- end }}
        {{- $history := .Values.history | default dict }}
        {{- if hasKey $history "maxAge" }}
        - {{ printf "--history-max-age=%v" $history.maxAge | quote }}
        {{- end }}
        {{- if hasKey $history "maxCount" }}
        - --history-max-count={{ int64 $history.maxCount }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        # With these, a management cluster that manages itself is reached at its in-cluster address.
        env:
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        {{- range .Values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        - {name: health, containerPort: 9440}
        - {name: metrics, containerPort: 8443}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
        resources: {{ toJson .Values.resources }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
{{- $budget := .Values.podDisruptionBudget | default dict }}
{{- if dig "enabled" true $budget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mhc-manager
  namespace: {{ quote .Release.Namespace }}
spec:
  {{- if hasKey $budget "minAvailable" }}
  minAvailable: {{ toJson $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ toJson (dig "maxUnavailable" 1 $budget) }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: mhc-manager
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: mhc-manager-metrics
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: mhc-manager
spec:
  selector:
    app.kubernetes.io/name: mhc-manager
  ports:
  - {name: metrics, port: 8443, targetPort: metrics}
{{- end }}
