{{/* The commands that run, each with its port. */}}
{{- define "modstream.commands" -}}
worker: 9400
{{ if .Values.trainer.enabled }}trainer: 9401{{ end }}
{{ if .Values.serve.enabled }}serve: 8080{{ end }}
{{ if .Values.review.enabled }}review: 8081{{ end }}
{{- end }}

{{/* The rest take (dict "root" $ "command" "worker"). */}}
{{- define "modstream.labels" -}}
app.kubernetes.io/name: modstream
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .command }}
{{- end }}

{{- define "modstream.metadata" -}}
name: {{ .root.Release.Name }}-{{ .command }}
labels: {{- include "modstream.labels" . | nindent 2 }}
{{- end }}

{{/* The shared ones and the command's own, as JSON. */}}
{{- define "modstream.secrets" -}}
{{ merge dict ((get .root.Values .command).secrets | default dict) .root.Values.secrets | toJson }}
{{- end }}

{{/* All of a container but its name, arguments, port and probes. */}}
{{- define "modstream.container" -}}
{{- $values := .root.Values }}
{{- $own := get $values .command }}
{{- $target := ternary "cuda" "cpu" (or (eq .command "trainer") ($own.gpu | default false)) -}}
image: {{ printf "%s:%s-%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) $target | quote }}
resources: {{- ternary $own.gpuResources $own.resources ($own.gpu | default false) | toYaml | nindent 2 }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
envFrom: {{ $own.envFrom | default $values.envFrom | toJson }}
env:
  - {name: MODSTREAM_CONFIG, value: /etc/modstream/settings.toml}
  {{- /* The image's own variable would win over the file. */}}
  {{- with $values.settings.model_store }}
  - {name: MODSTREAM_MODEL_STORE, value: {{ quote . }}}
  {{- end }}
  {{- if $values.policy }}
  - {name: MODSTREAM_POLICY, value: /etc/modstream/policy.toml}
  {{- end }}
  {{- if $own.gpu }}
  - {name: MODSTREAM_DEVICE, value: cuda}
  {{- end }}
  {{- range $setting, $secret := include "modstream.secrets" . | fromJson }}
  - name: MODSTREAM_{{ upper $setting }}
    {{- if hasSuffix "_file" $setting }}
    value: /etc/modstream/{{ $setting }}
    {{- else }}
    valueFrom: {secretKeyRef: {{ toJson $secret }}}
    {{- end }}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: config, mountPath: /etc/modstream, readOnly: true}
  {{- if eq .command "review" }}
  - {name: review, mountPath: /data/review}
  {{- else if $values.storeClaim }}
  - {name: store, mountPath: /data/store, readOnly: {{ ne .command "trainer" }}}
  {{- end }}
{{- end }}
