# Every part of the chart, on a cluster with KEDA, the Prometheus Operator, and Kafka behind TLS and a password.
image:
  repository: your-team/modstream

settings:
  kafka_bootstrap: broker-1.example.com:9093,broker-2.example.com:9093
  kafka_security_protocol: SASL_SSL
  kafka_sasl_mechanism: SCRAM-SHA-512
  input_topics: [comments]
  text_field: comment.body
  redis_url: redis://redis:6379/0
  model_store: s3://your-bucket/models
  feedback_store: s3://your-bucket/verdicts

secrets:
  kafka_username: {name: kafka-login, key: username}
  kafka_password: {name: kafka-login, key: password}
  kafka_ca_file: {name: kafka-ca, key: ca.crt}

policy: |
  [review]
  risk = 0.6

partitions: 12
createTopics: true

autoscaling: {enabled: true}

# Each envFrom has AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Only the trainer's key writes, or reads verdicts.
worker:
  envFrom: [secretRef: {name: model-reader}]
trainer:
  enabled: true
  envFrom: [secretRef: {name: store-writer}]
serve:
  enabled: true
  envFrom: [secretRef: {name: model-reader}]
  secrets:
    http_token: {name: modstream, key: serve-token}
review:
  enabled: true
  secrets:
    http_token: {name: modstream, key: review-token}

monitoring:
  enabled: true
  labels: {release: kube-prometheus-stack}
