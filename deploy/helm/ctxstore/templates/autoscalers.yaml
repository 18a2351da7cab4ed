{{- include "ctxstore.each" (list . "ctxstore.autoscaler") }}

{{- define "ctxstore.autoscaler" -}}
{{- if .own.autoscaling.enabled -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "ctxstore.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "ctxstore.name" . }}-{{ .component }}}
  minReplicas: {{ .own.autoscaling.minReplicas }}
  maxReplicas: {{ .own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .own.autoscaling.cpuPercent }}}
  behavior:
    # Longer than a connection lives, so that a new replica gets its share before it is judged idle.
    scaleDown: {stabilizationWindowSeconds: 600}
{{- end }}
{{- end }}
