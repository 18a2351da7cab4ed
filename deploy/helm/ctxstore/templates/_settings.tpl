{{/* Where the named service's database URL is, as a map of one setting. */}}
{{- define "ctxstore.database" -}}
{{- $values := first . }}
{{- $own := (get $values.services (last .) | default dict).database | default dict }}
CTXSTORE_{{ last . | upper }}_DATABASE_URL: {{ mergeOverwrite (pick $values.database "secret" "key") $own | toJson }}
{{- end }}

{{/* The settings that a service reads from Secrets. */}}
{{- define "ctxstore.secrets" -}}
{{- $secrets := include "ctxstore.chartSecrets" . | fromYaml }}
{{- mergeOverwrite $secrets (deepCopy .Values.secretSettings) (.own.secretSettings | default dict) | toYaml }}
{{- end }}

{{- define "ctxstore.chartSecrets" -}}
{{ include "ctxstore.database" (list .Values .component) }}
CTXSTORE_ENCRYPTION_KEYS: {secret: {{ .Values.encryption.secret | quote }}, key: keys}
{{- with .Values.auth.secret }}
CTXSTORE_API_KEYS: {secret: {{ quote . }}, key: keys.yaml}
{{- end }}
{{- with .Values.auth.spiffeSecret }}
CTXSTORE_SPIFFE_BUNDLE: {secret: {{ quote . }}, key: ca.crt}
{{- end }}
{{- if .Values.tls.enabled }}
CTXSTORE_TLS_CERT: {secret: {{ .Values.tls.secret | quote }}, key: tls.crt}
CTXSTORE_TLS_KEY: {secret: {{ .Values.tls.secret | quote }}, key: tls.key}
{{- with .Values.tls.caKey }}
CTXSTORE_CA: {secret: {{ $.Values.tls.secret | quote }}, key: {{ quote . }}}
{{- end }}
{{- end }}
{{- if and (eq .component "artifact") (not .Values.objectStore.workloadIdentity) }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
{{ . }}: {secret: {{ $.Values.objectStore.secret | quote }}, key: {{ . }}}
{{- end }}
{{- end }}
{{- end }}

{{/* The settings that a service gets as plain variables. */}}
{{- define "ctxstore.settings" -}}
{{- $settings := include "ctxstore.chartSettings" . | fromYaml }}
{{- range list .Values.settings (.own.settings | default dict) }}
{{- range $name, $value := . }}
{{- /* JSON, since Helm would write a million as 1e+06. */}}
{{- $_ := set $settings $name (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- end }}
{{- if not (or .Values.auth.secret $settings.CTXSTORE_JWT_ISSUER) }}
{{- fail "callers need a way to authenticate: set auth.secret, or CTXSTORE_JWT_ISSUER in settings" }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{- define "ctxstore.chartSettings" -}}
CTXSTORE_LISTEN: "{{ .Values.listenAddress }}:7410"
CTXSTORE_HEALTH_LISTEN: "{{ .Values.listenAddress }}:7411"
CTXSTORE_METRICS_LISTEN: "{{ .Values.listenAddress }}:9464"
{{- /* Even in mid-upgrade, the default replicas then fit PostgreSQL's default of 100 connections. */}}
CTXSTORE_POOL_SIZE: "7"
CTXSTORE_SHUTDOWN_DELAY: {{ int .Values.shutdown.delaySeconds }}s
CTXSTORE_SHUTDOWN_GRACE: {{ int .Values.shutdown.graceSeconds }}s
{{- range without (list "session" "memory" "artifact") .component }}
CTXSTORE_{{ upper . }}_URI: {{ include "ctxstore.uri" (list $ .) }}
{{- end }}
{{- if not .Values.tls.enabled }}
CTXSTORE_ALLOW_PLAINTEXT: "true"
{{- end }}
CTXSTORE_QUOTAS_FILE: /etc/ctxstore/quotas.yaml
{{- if .Values.policy }}
CTXSTORE_POLICY_FILE: /etc/ctxstore/policy.yaml
{{- end }}
{{- with .Values.otlpEndpoint }}
OTEL_EXPORTER_OTLP_ENDPOINT: {{ quote . }}
{{- end }}
OTEL_RESOURCE_ATTRIBUTES: k8s.namespace.name={{ .Release.Namespace }},k8s.pod.name=$(POD_NAME)
{{- if eq .component "artifact" }}
{{- with .Values.objectStore }}
CTXSTORE_ARTIFACT_STORE: {{ quote .url }}
CTXSTORE_ARTIFACT_DELETE_DELAY: {{ quote .deleteDelay }}
AWS_REGION: {{ quote .region }}
{{- with .endpoint }}
AWS_ENDPOINT_URL: {{ quote . }}
{{- end }}
{{- if .workloadIdentity }}
CTXSTORE_AWS_WORKLOAD_IDENTITY: "true"
{{- end }}
{{- end }}
{{- end }}
{{- end }}
