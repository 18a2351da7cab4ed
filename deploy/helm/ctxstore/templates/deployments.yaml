{{- include "ctxstore.each" (list . "ctxstore.deployment") }}

{{- define "ctxstore.deployment" -}}
{{- $_ := set . "secrets" (include "ctxstore.secrets" . | fromYaml) -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ctxstore.metadata" . | nindent 2 }}
spec:
  {{- if not .own.autoscaling.enabled }}
  replicas: {{ .own.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "ctxstore.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "ctxstore.labels" . | fromYaml) .own.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/policy" (sha256sum .Values.policy)) .own.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "ctxstore.pod" . | nindent 6 }}
      serviceAccountName: {{ include "ctxstore.name" . }}-{{ .component }}
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.graceSeconds 10 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "ctxstore.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - {{- include "ctxstore.container" . | nindent 10 }}
          args: [serve, {{ .component }}]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- range $name, $value := include "ctxstore.settings" . | fromYaml }}
            - {name: {{ $name }}, value: {{ toJson $value }}}
            {{- end }}
            {{- include "ctxstore.secretEnv" . | trim | nindent 12 }}
            {{- range .own.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7410}
            - {name: health, containerPort: 7411}
            - {name: metrics, containerPort: 9464}
          # The kubelet's gRPC probes take neither TLS nor a port's name.
          startupProbe:
            grpc: {port: 7411}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          # The process alone: a restart cannot mend a database.
          livenessProbe:
            grpc: {port: 7411}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            grpc: {port: 7411, service: ctxstore.{{ .component }}.v1.{{ title .component }}Service}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          resources: {{- toYaml .own.resources | nindent 12 }}
      volumes: {{- include "ctxstore.volumes" . | nindent 8 }}
{{- end }}
