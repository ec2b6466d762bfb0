{{- /* The files are copies of those in config/, which name the default namespace. */}}
{{- $files := list "manager" "leader_election" "remediation" "metrics_reader" "people" }}
{{- if hasPrefix "system-" (.Values.priorityClassName | default "") }}
{{- $files = append $files "quota" }}
{{- end }}
{{- if .Values.fence.enabled }}
{{- $files = append $files "fence" }}
{{- if and .Values.fence.quiet (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") }}
{{- $files = append $files "quiet_fence" }}
{{- end }}
{{- end }}
{{- range $files }}
{{- include "mhc-manager.objects" (dict "root" $ "text" ($.Files.Get (printf "files/%s.yaml" .) | replace "mhc-manager-system" (quote $.Release.Namespace))) }}
{{- end }}
