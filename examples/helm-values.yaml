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
  model_store: s3://your-bucket/modstream

secrets:
  kafka_username: {name: kafka-login, key: username}
  kafka_password: {name: kafka-login, key: password}
  kafka_ca_file: {name: kafka-ca, key: ca.crt}
  http_token: {name: modstream, key: token}

# AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, for the model store.
envFrom:
  - secretRef: {name: model-store}

policy: |
  [review]
  risk = 0.6

partitions: 12
createTopics: true

autoscaling: {enabled: true}
trainer: {enabled: true}
serve: {enabled: true}
review: {enabled: true}
monitoring:
  enabled: true
  labels: {release: kube-prometheus-stack}
