{{- include "ctxstore.each" (list . "ctxstore.serviceAccount") }}

{{/* One for each service, so that only the artifact service gets the bucket's role. */}}
{{- define "ctxstore.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ctxstore.metadata" . | nindent 2 }}
  annotations: {{ toJson .own.serviceAccountAnnotations }}
automountServiceAccountToken: false
{{- end }}
