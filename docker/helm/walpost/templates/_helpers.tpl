{{/* It has "walpost" in it, because the alert rules look for that in the job's name. */}}
{{- define "walpost.name" -}}
{{ .Release.Name }}{{ if not (contains "walpost" .Release.Name) }}-walpost{{ end }}
{{- end }}

{{- define "walpost.selector" -}}
app.kubernetes.io/name: walpost
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "walpost.labels" -}}
{{ include "walpost.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A value as text. Helm reads numbers as floats, and would print a large one as 1e+06. */}}
{{- define "walpost.text" -}}
{{ if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}

{{/* A map as a Java properties file. */}}
{{- define "walpost.properties" -}}
{{- range $key, $value := . -}}
{{ $key }}={{ include "walpost.text" $value | replace "\\" "\\\\" | replace "\n" "\\n" | replace "\r" "\\r" }}
{{ end -}}
{{- end }}

{{/* As JSON: each group's name, with its connectors by name. */}}
{{- define "walpost.groups" -}}
{{- $groups := dict }}
{{- range $name, $connector := .Values.connectors }}
{{- $group := $connector.group | default $name }}
{{- $_ := set $groups $group (set (get $groups $group | default dict) $name $connector) }}
{{- end }}
{{- toJson $groups }}
{{- end }}
