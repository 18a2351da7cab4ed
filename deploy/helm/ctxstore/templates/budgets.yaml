{{- include "ctxstore.each" (list . "ctxstore.budget") }}

{{- define "ctxstore.budget" -}}
{{- if .own.disruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "ctxstore.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .own.disruptionBudget.maxUnavailable }}
  # While the database is down no pod is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "ctxstore.selector" . | nindent 6 }}
{{- end }}
{{- end }}
