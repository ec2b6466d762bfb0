{{- $scrape := .Values.serviceMonitor | default dict }}
{{- if or .Values.monitoring.enabled $scrape.enabled }}
{{- $object := .Files.Get "files/service_monitor.yaml" | fromYaml }}
{{- $_ := set $object.metadata "namespace" .Release.Namespace }}
{{- range $field, $value := pick $scrape "interval" "scrapeTimeout" "relabelings" "metricRelabelings" }}
{{- with $value }}{{ $_ := set (first $object.spec.endpoints) $field . }}{{ end }}
{{- end }}
{{- include "mhc-manager.object" (dict "root" . "object" $object "labels" (merge dict ($scrape.labels | default dict) (.Values.monitoring.labels | default dict))) }}
{{- end }}
{{- if .Values.monitoring.enabled }}
{{- $object := .Files.Get "files/prometheus_rule.yaml" | fromYaml }}
{{- $_ := set $object.metadata "namespace" .Release.Namespace }}
{{- include "mhc-manager.object" (dict "root" . "object" $object "labels" .Values.monitoring.labels) }}
{{- end }}
