{{- range $command, $port := include "modstream.commands" . | fromYaml }}
{{- $this := dict "root" $ "command" $command }}
{{- $own := get $.Values $command }}
{{- $single := has $command (list "trainer" "review") }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "modstream.metadata" $this | nindent 2 }}
spec:
  {{- if $single }}
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  {{- if not (and (eq $command "worker") $.Values.autoscaling.enabled) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  {{- /* There may be no spare GPU for one more pod. */}}
  strategy:
    rollingUpdate: {{ ternary "{maxSurge: 0, maxUnavailable: 1}" "{maxSurge: 25%, maxUnavailable: 0}" ($own.gpu | default false) }}
  {{- end }}
  selector:
    matchLabels: {{- include "modstream.labels" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "modstream.labels" $this | nindent 8 }}
      annotations:
        # Settings are read once, so a change replaces the pods.
        checksum/settings: {{ toJson $.Values.settings | sha256sum }}
    spec:
      {{- with $own.pod }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      # The drain, and time for the wait before it and the exit after it.
      terminationGracePeriodSeconds: {{ $.Values.settings.shutdown_timeout | default 20 | ceil | add 10 }}
      serviceAccountName: {{ $own.serviceAccountName | default $.Values.serviceAccountName | default "default" | quote }}
      automountServiceAccountToken: false
      # They would be variables that start with MODSTREAM_.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- if and (eq $command "worker") $.Values.createTopics }}
      initContainers:
        - name: topics
          args: [topics, create, --partitions, {{ int $.Values.partitions | quote }}]
          {{- include "modstream.container" $this | nindent 10 }}
      {{- end }}
      containers:
        - name: {{ $command }}
          args: [{{ $command }}]
          {{- include "modstream.container" $this | nindent 10 }}
          ports: [{name: http, containerPort: {{ $port }}}]
          # The port opens once the model is loaded.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          {{- if eq $command "serve" }}
          # Requests still arrive for a moment after the pod is taken out of its Service.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: config
          projected:
            sources:
              - configMap: {name: {{ $.Release.Name }}-config}
              {{- range $setting, $secret := include "modstream.secrets" $this | fromJson }}
              {{- if hasSuffix "_file" $setting }}
              - secret: {name: {{ quote $secret.name }}, items: [{key: {{ quote $secret.key }}, path: {{ $setting }}}]}
              {{- end }}
              {{- end }}
        {{- if eq $command "review" }}
        - {name: review, persistentVolumeClaim: {claimName: {{ $.Release.Name }}-review}}
        {{- else if $.Values.storeClaim }}
        - {name: store, persistentVolumeClaim: {claimName: {{ quote $.Values.storeClaim }}}}
        {{- end }}
{{- if not $single }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "modstream.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "modstream.labels" $this | nindent 6 }}
{{- end }}
{{- if has $command (list "serve" "review") }}
---
apiVersion: v1
kind: Service
metadata: {{- include "modstream.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "modstream.labels" $this | nindent 4 }}
  ports: [{name: http, port: {{ $port }}, targetPort: http}]
{{- end }}
{{- end }}
