{{/* Short enough that "-artifact" still leaves a DNS label. */}}
{{- define "ctxstore.name" -}}
{{- contains "ctxstore" .Release.Name | ternary .Release.Name (printf "%s-ctxstore" .Release.Name) | replace "." "-" | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{/* Takes the top context and a service's name. */}}
{{- define "ctxstore.uri" -}}
{{- $top := first . -}}
{{ $top.Values.tls.enabled | ternary "ctxstores" "ctxstore" }}://{{ include "ctxstore.name" $top }}-{{ last . }}.{{ $top.Release.Namespace }}.svc:7410
{{- end }}

{{- define "ctxstore.release" -}}
app.kubernetes.io/name: ctxstore
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* From here on, a template takes the top context with `component` added. */}}
{{- define "ctxstore.selector" -}}
{{ include "ctxstore.release" . }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "ctxstore.labels" -}}
{{ include "ctxstore.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "ctxstore.metadata" -}}
name: {{ include "ctxstore.name" . }}-{{ .component }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "ctxstore.labels" . | nindent 2 }}
{{- end }}

{{/* Renders the named template for each service, with `component` and the service's merged values as `own`. */}}
{{- define "ctxstore.each" -}}
{{- $top := first . }}
{{- range $name := list "session" "memory" "artifact" }}
{{- $own := mergeOverwrite (deepCopy $top.Values.defaults) (deepCopy (get $top.Values.services $name | default dict)) }}
---
{{ include (last $) (dict "Values" $top.Values "Release" $top.Release "Chart" $top.Chart "component" $name "own" $own) }}
{{- end }}
{{- end }}
