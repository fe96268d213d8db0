image:
  # Required: where you pushed the images that deploy/Dockerfile builds. None is published.
  repository: ""
  # "-cpu" or "-cuda" is added to it. Empty: the chart's appVersion.
  tag: ""
  pullSecrets: []

# Any setting of docs/settings.md that is no secret. kafka_bootstrap is required.
settings: {}
#  kafka_bootstrap: kafka:9092
#  input_topics: [comments]
#  redis_url: redis://redis:6379/0

# Settings that come from Secrets of yours. One whose name ends in _file is mounted.
secrets: {}
#  kafka_username: {name: kafka-login, key: username}
#  kafka_password: {name: kafka-login, key: password}
#  kafka_ca_file: {name: kafka-ca, key: ca.crt}

# The text of a policy file. A change reaches the pods without a restart.
policy: ""

# The input topics' partitions, all counted. There are never more workers than this.
partitions: 6
# Create the missing topics, with that many partitions, before a worker starts.
createTopics: false

# The trainer needs a model store that the workers can read: either settings.model_store, as an s3:// URL,
# or this ReadWriteMany claim.
storeClaim: ""

# For the store's credentials: an account that has a cloud role, or AWS_ variables from a Secret.
serviceAccountName: ""
envFrom: []

# Each of worker, trainer, serve and review may add `secrets`, `envFrom` and a `serviceAccountName` of its own,
# which win over those above. Only the trainer needs to write to the store.

worker:
  # Not used with autoscaling.
  replicas: 2
  gpu: false
  # A worker uses one core. A CPU limit would only add latency.
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 1Gi}
  # In place of `resources`, where `gpu` is true.
  gpuResources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 8Gi, nvidia.com/gpu: 1}
  # More of the pod's spec, such as nodeSelector, tolerations or runtimeClassName.
  pod: {}

# Scales the workers by their group's lag. It needs KEDA.
autoscaling:
  enabled: false
  minReplicas: 2
  # One worker for each so many records of lag. This is about five seconds of a CPU worker's work.
  lagPerWorker: 5000

trainer:
  enabled: false
  gpu: false
  # A round takes one core and about 1 GB, and the memory grows with the verdicts kept.
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}
  gpuResources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 8Gi, nvidia.com/gpu: 1}
  pod: {}

# The HTTP service.
serve:
  enabled: false
  # It needs http_token, such as {http_token: {name: modstream, key: serve-token}}.
  secrets: {}
  replicas: 2
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 1Gi}
  pod: {}

review:
  enabled: false
  # It needs an http_token of its own, which opens every post in the queue.
  secrets: {}
  # Its queue is a SQLite file, so this must be a disk and not NFS. Empty: the cluster's default class.
  storageClass: ""
  storage: 5Gi
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  pod: {}

# PodMonitors and alerts for the Prometheus Operator, and the dashboard for Grafana's sidecar.
monitoring:
  enabled: false
  # Those by which your Prometheus selects them, such as {release: kube-prometheus-stack}.
  labels: {}
