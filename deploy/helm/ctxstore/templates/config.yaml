apiVersion: v1
kind: ConfigMap
metadata: {{- include "ctxstore.metadata" (dict "Release" .Release "Chart" .Chart "component" "config") | nindent 2 }}
data:
  quotas.yaml: {{ toYaml .Values.quotas | toJson }}
  {{- with .Values.policy }}
  policy.yaml: {{ toJson . }}
  {{- end }}
