{{- if .Values.autoscaling.enabled }}
{{- $this := dict "root" . "command" "worker" }}
{{- $settings := .Values.settings }}
{{- $protocol := $settings.kafka_security_protocol | default "PLAINTEXT" }}
{{- $mechanisms := dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" }}
{{- /* KEDA logs in as the workers do. These are its names for our settings. */}}
{{- $parameters := dict
  "kafka_username" "username"
  "kafka_password" "password" "kafka_password_file" "password"
  "kafka_ca_file" "ca" "kafka_cert_file" "cert" "kafka_key_file" "key"
  "kafka_key_password" "keyPassword" "kafka_key_password_file" "keyPassword" }}
{{- $login := list }}
{{- range $setting, $secret := include "modstream.secrets" $this | fromJson }}
{{- with get $parameters $setting }}
{{- $login = append $login (merge (dict "parameter" .) $secret) }}
{{- end }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "modstream.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ .Release.Name }}-worker}
  minReplicaCount: {{ .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ .Values.partitions }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Lag is near zero whenever there are enough workers, so they are taken away slowly.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{type: Percent, value: 10, periodSeconds: 120}]
  triggers:
    - type: kafka
      # With no topic named, it counts each one on which the group has offsets.
      metadata:
        bootstrapServers: {{ nospace $settings.kafka_bootstrap | quote }}
        consumerGroup: {{ $settings.group | default "modstream" | quote }}
        lagThreshold: {{ int .Values.autoscaling.lagPerWorker | quote }}
        offsetResetPolicy: earliest
        allowIdleConsumers: "false"
        # The oldest protocol that Kafka 4 speaks. KEDA's default is older.
        version: 2.1.0
        {{- if contains "SSL" $protocol }}
        tls: enable
        {{- end }}
        {{- if contains "SASL" $protocol }}
        sasl: {{ get $mechanisms ($settings.kafka_sasl_mechanism | default "PLAIN") }}
        {{- end }}
      {{- if $login }}
      authenticationRef: {name: {{ .Release.Name }}-worker}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {{- include "modstream.metadata" $this | nindent 2 }}
spec:
  secretTargetRef: {{- toYaml $login | nindent 4 }}
      {{- end }}
{{- end }}
