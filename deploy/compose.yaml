# For a laptop: docker compose -f deploy/compose.yaml up --build
# Every credential in this file is public, so the ports open on loopback alone.
name: ctxstore

x-environment: &environment
  CTXSTORE_DATABASE_URL: postgresql://ctxstore:ctxstore@postgres:5432/ctxstore?sslmode=disable
  CTXSTORE_ENCRYPTION_KEYS: cHVibGljIGtleSwgZm9yIGEgbGFwdG9wIG9ubHkuLi4=
  # Clients send CTXSTORE_TOKEN=ctxstore-on-my-laptop.
  CTXSTORE_API_KEYS: |
    - name: laptop
      sha256: 1b4be61bdc2b76278b76bc6a21fcdbb73bd67dc50ba9d2899060e9b69cf6ef31
      tenant: default
      apps: ["*"]
      rights: admin
  CTXSTORE_ALLOW_PLAINTEXT: "true"
  CTXSTORE_LISTEN: 0.0.0.0:7410
  CTXSTORE_SESSION_URI: ctxstore://session:7410
  CTXSTORE_MEMORY_URI: ctxstore://memory:7410
  CTXSTORE_ARTIFACT_URI: ctxstore://artifact:7410
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ctxstore
  AWS_SECRET_ACCESS_KEY: ctxstore

x-container: &container
  image: ctxstore:compose
  environment: *environment
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *container
  # The migrate service builds the image.
  pull_policy: never
  restart: on-failure
  stop_grace_period: 25s
  depends_on:
    migrate: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:17
    environment: { POSTGRES_USER: ctxstore, POSTGRES_PASSWORD: ctxstore }
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the temporary server of a first start does not open.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ctxstore]
      interval: 2s
      retries: 30

  # It makes the bucket at the first write.
  s3:
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -ip.bind=0.0.0.0
      - -s3
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=200
    environment: *s3-keys
    volumes: ["objects:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60

  jaeger:
    image: jaegertracing/jaeger:2.11.0
    environment: { JAEGER_LISTEN_HOST: 0.0.0.0 }
    ports: ["127.0.0.1:16686:16686"]

  migrate:
    <<: *container
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  session:
    <<: *service
    command: [serve, session]
    ports: ["127.0.0.1:7410:7410"]

  memory:
    <<: *service
    command: [serve, memory]
    ports: ["127.0.0.1:7420:7410"]

  artifact:
    <<: *service
    command: [serve, artifact]
    ports: ["127.0.0.1:7430:7410"]
    environment:
      <<: [*environment, *s3-keys]
      CTXSTORE_ARTIFACT_STORE: s3://ctxstore
      AWS_ENDPOINT_URL: http://s3:8333
    depends_on:
      migrate: { condition: service_completed_successfully }
      s3: { condition: service_healthy }

volumes:
  database:
  objects:
