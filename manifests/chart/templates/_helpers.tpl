{{/* Fit for a Service whatever the release is called: a letter first, no dot, and room for "-metrics". */}}
{{- define "csv-sync.name" -}}
{{- $name := ternary .Release.Name (printf "csv-sync-%s" .Release.Name) (hasPrefix "csv-sync" .Release.Name) -}}
{{- regexReplaceAll "-+$" ($name | replace "." "-" | trunc 55) "" -}}
{{- end }}

{{- define "csv-sync.selector" -}}
app.kubernetes.io/name: csv-sync
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "csv-sync.labels" -}}
{{ include "csv-sync.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes a dict of root and, optionally, suffix, labels, and a namespace or cluster: true. */}}
{{- define "csv-sync.metadata" -}}
metadata:
  name: {{ include "csv-sync.name" .root }}{{ .suffix }}
  {{- if not .cluster }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- merge (include "csv-sync.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
{{- end }}
