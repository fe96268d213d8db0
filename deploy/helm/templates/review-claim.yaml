{{- if .Values.review.enabled }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "modstream.metadata" (dict "root" . "command" "review") | nindent 2 }}
  annotations:
    # It holds the posts that nobody has reviewed yet, so it outlasts the release.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.review.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ .Values.review.storage }}}}
{{- end }}
