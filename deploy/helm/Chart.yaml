apiVersion: v2
name: modstream
description: Streaming moderation, for a Kafka cluster that you already run
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
