# PostgreSQL, Kafka, and a process for each role. See docs/cluster.md.
name: missionlog

x-settings: &settings
  MISSIONLOG_DATABASE_URL: postgresql://missionlog@postgres/missionlog
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}  # apart from the URL, so that it needs no escaping
  MISSIONLOG_KAFKA: kafka:29092
  MISSIONLOG_VOLUME: compose  # every role mounts /data, so any worker can take up any mission's directory
  MISSIONLOG_DRAIN_S: ${MISSIONLOG_DRAIN_S:-25}  # raise stop_grace_period with it
  # With no value here, these are passed on if they are set. A file that one names must be mounted, or in /data.
  MISSIONLOG_CORS_ORIGINS:
  MISSIONLOG_PROVIDER:
  MISSIONLOG_MODEL:
  MISSIONLOG_SMALL_MODEL:
  MISSIONLOG_PRICES:
  MISSIONLOG_MAX_TOKENS:
  MISSIONLOG_CONTEXT_TOKENS:
  MISSIONLOG_PLANNER_SLOTS:
  MISSIONLOG_WORKER_SLOTS:
  MISSIONLOG_EVALUATOR_SLOTS:
  MISSIONLOG_LEASE_S:
  MISSIONLOG_SWEEP_S:
  MISSIONLOG_RECEIPT_DAYS:
  MISSIONLOG_YIELD_S:
  MISSIONLOG_SECRET_KEYS:
  MISSIONLOG_OIDC_ISSUER:
  MISSIONLOG_OIDC_AUDIENCE:
  MISSIONLOG_OIDC_WORKSPACE_CLAIM:
  MISSIONLOG_OIDC_ROLE_CLAIM:
  MISSIONLOG_OIDC_PERSON_CLAIM:
  MISSIONLOG_OIDC_ALLOW_DEFAULT_WORKSPACE:
  MISSIONLOG_TENANT_PATH:
  MISSIONLOG_TENANT_MEMORY:
  MISSIONLOG_TENANT_PROCESSES:
  MISSIONLOG_TENANT_DISK:
  MISSIONLOG_WORKSPACE_SLOTS:
  MISSIONLOG_WORKSPACE_ACTIVE_MISSIONS:
  MISSIONLOG_WORKSPACE_REQUESTS_PER_SECOND:
  MISSIONLOG_WORKSPACE_STORED_BYTES:
  MISSIONLOG_WORKSPACE_CREDITS_PER_DAY:
  MISSIONLOG_KAFKA_PREFIX:
  MISSIONLOG_KAFKA_PARTITIONS:
  MISSIONLOG_KAFKA_REPLICAS:
  MISSIONLOG_KAFKA_SESSION_S:
  MISSIONLOG_KAFKA_SECURITY_PROTOCOL:
  MISSIONLOG_KAFKA_SSL_CAFILE:
  MISSIONLOG_KAFKA_SSL_CERTFILE:
  MISSIONLOG_KAFKA_SSL_KEYFILE:
  MISSIONLOG_KAFKA_SSL_PASSWORD:
  MISSIONLOG_KAFKA_SASL_MECHANISM:
  MISSIONLOG_KAFKA_SASL_USERNAME:
  MISSIONLOG_KAFKA_SASL_PASSWORD:
  MISSIONLOG_LOG_LEVEL:
  MISSIONLOG_LOG_FORMAT:
  OTEL_EXPORTER_OTLP_ENDPOINT:

x-model-settings: &model-settings
  <<: *settings
  ANTHROPIC_API_KEY:
  ANTHROPIC_AUTH_TOKEN:
  ANTHROPIC_BASE_URL:
  ANTHROPIC_CUSTOM_HEADERS:
  AWS_REGION:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_BEARER_TOKEN_BEDROCK:
  CLOUD_ML_REGION:
  ANTHROPIC_VERTEX_PROJECT_ID:
  GOOGLE_APPLICATION_CREDENTIALS:
  ANTHROPIC_FOUNDRY_RESOURCE:
  ANTHROPIC_FOUNDRY_API_KEY:

x-role: &role
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s  # the drain, then up to 5 s for open requests and 10 s to hand jobs back
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *settings
  volumes: ["data:/data"]
  depends_on:
    postgres: {condition: service_healthy}
    kafka: {condition: service_started}  # a role starts without the broker, and connects when it can
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as http; http.urlopen('http://127.0.0.1:8470/readyz', timeout=4)"]
    interval: 10s
    timeout: 5s
    start_period: 60s

services:
  api:
    <<: *role
    command: [serve, --host, 0.0.0.0, --role, api]
    ports: ["127.0.0.1:8470:8470"]
    environment:
      <<: *settings
      MISSIONLOG_TOKEN: ${MISSIONLOG_TOKEN:?set MISSIONLOG_TOKEN in .env}

  relay:
    <<: *role
    command: [serve, --host, 0.0.0.0, --role, relay]

  projections:
    <<: *role
    command: [serve, --host, 0.0.0.0, --role, projections]

  planner:
    <<: *role
    command: [serve, --host, 0.0.0.0, --role, planner]
    environment: *model-settings

  worker:
    <<: *role
    command: [serve, --host, 0.0.0.0, --role, worker]
    environment: *model-settings
    deploy: {replicas: 2}
    # Docker's default profiles forbid the user namespace and the fresh /proc that bubblewrap confines commands with.
    security_opt: ["no-new-privileges:true", "seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"]

  evaluator:
    <<: *role
    command: [serve, --host, 0.0.0.0, --role, evaluator]
    environment: *model-settings

  notifier:
    <<: *role
    command: [serve, --host, 0.0.0.0, --role, notifier]

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: missionlog
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, as the server that the image runs while it sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, missionlog]
      interval: 2s
      start_period: 60s

  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]  # for subscribers on this machine
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:29092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:29092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"  # or a subscriber that comes first makes topics with the wrong settings
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1  # with no replica, only the disk keeps a record through a power cut
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:29092", --list]
      interval: 30s
      timeout: 20s
      start_period: 60s

volumes:
  data:
  postgres:
  kafka:
