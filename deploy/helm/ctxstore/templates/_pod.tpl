{{/* What the services' pods and the migration's have in common. */}}
{{- define "ctxstore.pod" -}}
automountServiceAccountToken: false
# The links would be named CTXSTORE_*, like the settings.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick .own "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with $value }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "ctxstore.container" -}}
{{- $image := .Values.image -}}
name: ctxstore
image: "{{ $image.repository }}{{ with $image.digest }}@{{ . }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  # No subPath, which would keep new keys and certificates from a running pod.
  - {name: settings, mountPath: /etc/ctxstore, readOnly: true}
  {{- range .own.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* Each secret setting is a file, which NAME_FILE points to. These two take `secrets` as well. */}}
{{- define "ctxstore.secretEnv" -}}
{{- range $name, $_ := .secrets }}
- {name: {{ $name }}_FILE, value: /etc/ctxstore/{{ $name }}}
{{- end }}
{{- end }}

{{- define "ctxstore.volumes" -}}
- name: settings
  projected:
    defaultMode: 288 # 0440
    sources:
      {{- range $name, $from := .secrets }}
      - secret: {name: {{ quote $from.secret }}, items: [{key: {{ quote $from.key }}, path: {{ $name }}}]}
      {{- end }}
      {{- with .Values.database.caSecret }}
      - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: database-ca.crt}]}
      {{- end }}
      {{- if ne .component "migrate" }}
      - configMap: {name: {{ include "ctxstore.name" . }}-config}
      {{- end }}
{{- range .own.extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
