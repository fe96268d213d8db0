{{- if .Values.monitoring.enabled }}
{{- range $command, $_ := include "modstream.commands" . | fromYaml }}
{{- $this := dict "root" $ "command" $command }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $.Release.Name }}-{{ $command }}
  labels: {{ toJson $.Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {{- include "modstream.labels" $this | nindent 6 }}
  podMetricsEndpoints: [{port: http, interval: 15s}]
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}-alerts
  labels: {{ toJson .Values.monitoring.labels }}
{{- /* A PodMonitor's job is NAMESPACE/NAME. With those, each release's alerts see only its own pods. */}}
{{- $jobs := printf `"%s/%s-` .Release.Namespace .Release.Name }}
spec: {{- .Files.Get "monitoring/alerts.yml" | replace `"modstream-` $jobs | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  labels: {grafana_dashboard: "1"}
data:
  modstream.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
