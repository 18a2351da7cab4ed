{{- if .Values.networkPolicy.enabled }}
{{- include "ctxstore.each" (list . "ctxstore.networkPolicy") }}
{{- end }}

{{- define "ctxstore.networkPolicy" -}}
{{- $siblings := dict "podSelector" (dict "matchLabels" (include "ctxstore.release" . | fromYaml)) }}
{{- $ports := list 443 }}
{{- range include "ctxstore.settings" . | fromYaml }}
{{- if regexMatch "^https?://" . }}
{{- $port := regexFind ":[0-9]+$" (urlParse .).host | trimPrefix ":" }}
{{- $ports = append $ports ($port | default (hasPrefix "https" . | ternary 443 80) | int) }}
{{- end }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "ctxstore.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "ctxstore.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # Probes come from the pod's node, which a policy never blocks.
  ingress:
    - from: {{ prepend .Values.networkPolicy.clients $siblings | toJson }}
      ports: [{port: 7410}]
    {{- /* An empty `from` would admit everyone. */}}
    {{- with .Values.networkPolicy.scrapers }}
    - from: {{ toJson . }}
      ports: [{port: 9464}]
    {{- end }}
  egress:
    - to: [{{ toJson $siblings }}]
      ports: [{port: 7410}]
    - ports:
        {{- range uniq $ports }}
        - port: {{ . }}
        {{- end }}
    {{- include "ctxstore.egress" . | nindent 4 }}
{{- end }}

{{/* What the migration needs too. */}}
{{- define "ctxstore.egress" -}}
- ports:
    - {port: 53, protocol: UDP}
    - {port: 53, protocol: TCP}
    {{- range .Values.database.ports }}
    - port: {{ . }}
    {{- end }}
{{- range .Values.networkPolicy.egress }}
- {{ toJson . }}
{{- end }}
{{- end }}
