# The chart holds no secret. Each `secret` below names a Secret that must exist before the install.

image:
  repository: ctxstore
  # Empty means the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

database:
  # Holds a PostgreSQL URL. A service may have its own: see `services`.
  secret: ctxstore-database
  key: url
  # Holds ca.crt. The URL then needs sslrootcert=/etc/ctxstore/database-ca.crt.
  caSecret: ""
  # The ports in the URLs, which the network policy opens.
  ports: [5432]

objectStore:
  url: s3://ctxstore
  region: us-east-1
  # Empty means Amazon S3.
  endpoint: ""
  # Holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secret: ctxstore-s3
  # Use the artifact pods' own identity, and not that Secret. See services.artifact.serviceAccountAnnotations.
  workloadIdentity: false
  # How long a removed version's objects stay, so that a backup of the database still finds them.
  deleteDelay: 24h

encryption:
  # Holds `keys`, one a line.
  secret: ctxstore-encryption

auth:
  # Holds keys.yaml. It may be "" if `settings` has CTXSTORE_JWT_ISSUER.
  secret: ctxstore-api-keys
  # Holds ca.crt, the roots of SPIFFE client certificates.
  spiffeSecret: ""

tls:
  # Turn it off only where a mesh encrypts the traffic.
  enabled: true
  # Holds tls.crt and tls.key, for the names RELEASE-{session,memory,artifact}.NAMESPACE.svc.
  secret: ctxstore-tls
  # Its entry for the authority that the services trust when they call each other. "" means the public roots.
  caKey: ca.crt

# The placement policy's text: --set-file policy=policy.yaml. A change restarts the pods.
policy: ""
# Entries such as {tenant: acme, calls_per_second: 500, storage: 10GiB}. A change needs no restart.
quotas: []
# An OTLP collector, such as http://collector.monitoring:4318.
otlpEndpoint: ""
# Any other setting, for all services, such as CTXSTORE_CHAT_URL. These win over the chart's own.
settings: {}
# Settings that come from Secrets, such as CTXSTORE_CHAT_API_KEY: {secret: chat, key: api-key}.
secretSettings: {}

# "[::]" in an IPv6 cluster.
listenAddress: 0.0.0.0
shutdown:
  # How long a stopping pod still takes connections, while the cluster learns that it is going.
  delaySeconds: 5
  # How long calls in flight may take after that.
  graceSeconds: 20

# For every service, unless `services` says otherwise.
defaults:
  replicas: 2
  resources:
    requests: { cpu: 500m, memory: 1Gi }
    limits: { memory: 2Gi }
  # It needs the cluster's metrics API, and takes the place of `replicas`.
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 6, cpuPercent: 70 }
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  serviceAccountAnnotations: {}
  serviceAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# Each takes the keys of `defaults`, and also `settings`, `secretSettings` and `database: {secret, key}`.
services:
  session: {}
  memory:
    resources:
      requests: { cpu: "1", memory: 1536Mi }
      limits: { memory: 3Gi }
  artifact: {}

# A Job that runs before each install and upgrade. It is scheduled by `defaults`.
migrations:
  enabled: true
  timeoutSeconds: 240
  podAnnotations: {}
  podLabels: {}
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 256Mi }

# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }

networkPolicy:
  enabled: true
  # Who may call, as NetworkPolicy peers. The default is every pod of this namespace.
  clients:
    - podSelector: {}
  # Who may read the metrics.
  scrapers:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  # More egress rules. DNS, the other services, database.ports, 443 and the ports of URLs in these values are open.
  egress: []
