# The whole pipeline on one machine, with every port on loopback. See docs/deploying.md.
name: modstream

x-environment: &environment
  MODSTREAM_KAFKA_BOOTSTRAP: kafka:19092
  MODSTREAM_REDIS_URL: redis://redis:6379/0

x-command: &command
  image: modstream:0.1.0-cpu
  # Built here, never fetched: a registry's image of this name is not ours.
  pull_policy: never
  environment: *environment
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *command
  restart: unless-stopped
  # Longer than shutdown_timeout, which is 20 s.
  stop_grace_period: 30s
  depends_on:
    topics: {condition: service_completed_successfully}

services:
  topics:
    <<: *command
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: cpu}
    command: [topics, create]
    depends_on:
      kafka: {condition: service_healthy}

  # No published port, so that it can be scaled.
  worker:
    <<: *service
    command: [worker]
    scale: 2
    volumes: ["store:/data/store:ro"]

  trainer:
    <<: *service
    image: modstream:0.1.0-cuda
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: cuda}
    command: [trainer]
    volumes: ["store:/data/store"]

  serve:
    <<: *service
    command: [serve]
    environment:
      <<: *environment
      MODSTREAM_HTTP_TOKEN: ${SERVE_TOKEN:?set it to 16 or more random characters, here or in deploy/compose/.env}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["store:/data/store:ro"]

  review:
    <<: *service
    command: [review]
    environment:
      <<: *environment
      MODSTREAM_HTTP_TOKEN: ${REVIEW_TOKEN:?set it to 16 or more random characters, here or in deploy/compose/.env}
    ports: ["127.0.0.1:8081:8081"]
    volumes: ["review:/data/review"]

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: bW9kc3RyZWFtLWxvY2FsAA
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      start_period: 2m
      start_interval: 3s
      interval: 1m

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../helm/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  # Anyone who reaches it may look, and there is no account with a default password.
  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/modstream.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/modstream.yml:ro
      - ../helm/monitoring/dashboard.json:/etc/grafana/dashboards/modstream.json:ro
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/modstream.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"

volumes:
  kafka:
  store:
  review:
  prometheus:
