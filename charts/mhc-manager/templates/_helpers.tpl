{{- /* Takes the root, an object, and the labels and annotations that only this object gets. Its own labels win, since selectors depend on them. */}}
{{- define "mhc-manager.object" }}
{{- $metadata := .object.metadata }}
{{- with merge dict ($metadata.labels | default dict) (.labels | default dict) (.root.Values.commonLabels | default dict) }}{{ $_ := set $metadata "labels" . }}{{ end }}
{{- with merge dict (.annotations | default dict) (.root.Values.commonAnnotations | default dict) }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
{{ toYaml .object }}
{{- end }}

{{- /* Takes the root, and as text a stream of objects. */}}
{{- define "mhc-manager.objects" }}
{{- range regexSplit "(?m)^---$" .text -1 }}
{{- with fromYaml . }}
{{- if .Error }}{{ fail .Error }}{{ end }}
{{- include "mhc-manager.object" (dict "root" $.root "object" .) }}
{{- end }}
{{- end }}
{{- end }}
