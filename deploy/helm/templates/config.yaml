apiVersion: v1
kind: ConfigMap
metadata: {{- include "modstream.metadata" (dict "root" . "command" "config") | nindent 2 }}
data:
  settings.toml: {{ toToml .Values.settings | quote }}
  policy.toml: {{ quote .Values.policy }}
