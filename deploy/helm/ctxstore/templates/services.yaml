{{- include "ctxstore.each" (list . "ctxstore.service") }}

{{- define "ctxstore.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "ctxstore.metadata" . | nindent 2 }}
  annotations: {{ toJson .own.serviceAnnotations }}
spec:
  selector: {{- include "ctxstore.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7410, targetPort: grpc, appProtocol: {{ .Values.tls.enabled | ternary "tls" "grpc" }}}
    - {name: metrics, port: 9464, targetPort: metrics, appProtocol: http}
{{- end }}
