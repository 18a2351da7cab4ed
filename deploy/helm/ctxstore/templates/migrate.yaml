{{- if .Values.migrations.enabled }}
{{- $secrets := dict }}
{{- range list "session" "memory" "artifact" }}
{{- $_ := merge $secrets (include "ctxstore.database" (list $.Values .) | fromYaml) }}
{{- end }}
{{- with dict "Values" .Values "Release" .Release "Chart" .Chart "component" "migrate" "own" .Values.defaults "secrets" $secrets }}
# At the first install a hook runs before the rest exists, so it uses neither the ConfigMap nor a service's account.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "ctxstore.metadata" . | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  activeDeadlineSeconds: {{ int .Values.migrations.timeoutSeconds }}
  template:
    metadata:
      labels: {{- merge (include "ctxstore.labels" . | fromYaml) .Values.migrations.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.migrations.podAnnotations }}
    spec:
      {{- include "ctxstore.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "ctxstore.container" . | nindent 10 }}
          args: [migrate]
          env: {{- include "ctxstore.secretEnv" . | trim | nindent 12 }}
          resources: {{- toYaml .Values.migrations.resources | nindent 12 }}
      volumes: {{- include "ctxstore.volumes" . | nindent 8 }}
{{- if .Values.networkPolicy.enabled }}
---
# A hook too, or the Job would not reach the database in a namespace that denies by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ctxstore.metadata" . | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  podSelector:
    matchLabels: {{- include "ctxstore.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{- include "ctxstore.egress" . | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
