{{- /* Refuses values with which the pods could not start, or would show a secret. */}}
{{- with .Values }}
{{- if not .image.repository }}
{{- fail "set image.repository to where you pushed the images" }}
{{- end }}
{{- if not .settings.kafka_bootstrap }}
{{- fail "set settings.kafka_bootstrap to your brokers" }}
{{- end }}
{{- range $setting, $value := .settings }}
{{- if or (regexMatch "_(password|token)$" $setting) (regexMatch "://[^/]*:[^/]*@|[?&]password=" (toString $value)) }}
{{- fail (printf "settings.%s holds a secret: name its Secret under secrets.%s" $setting $setting) }}
{{- end }}
{{- if has $setting (list "http_host" "http_port" "review_dir" "policy") }}
{{- fail (printf "settings.%s is the chart's to set" $setting) }}
{{- end }}
{{- end }}
{{- if gt (ternary .autoscaling.minReplicas .worker.replicas .autoscaling.enabled | int) (int .partitions) }}
{{- fail "there would be more workers than partitions, and the rest would idle: set partitions" }}
{{- end }}
{{- if and .trainer.enabled (not .storeClaim) (not .settings.model_store) }}
{{- fail "the trainer needs a store that the workers can read: set storeClaim, or settings.model_store to a URL" }}
{{- end }}
{{- range $setting, $place := pick .settings "model_store" "feedback_store" }}
{{- $path := trimPrefix "file://" $place }}
{{- if not (or (contains "://" $path) (and $.Values.storeClaim (hasPrefix "/data/store/" (print $path "/")))) }}
{{- fail (printf "settings.%s must be a URL, or a folder in /data/store, where storeClaim is mounted" $setting) }}
{{- end }}
{{- end }}
{{- if or .secrets.http_token .secrets.http_token_file }}
{{- fail "one token would open both services: use serve.secrets.http_token and review.secrets.http_token" }}
{{- end }}
{{- range $command, $own := pick . "serve" "review" }}
{{- if and $own.enabled (not (or $own.secrets.http_token $own.secrets.http_token_file)) }}
{{- fail (printf "%s needs a token: set %s.secrets.http_token" $command $command) }}
{{- end }}
{{- end }}
{{- if and .autoscaling.enabled .settings.kafka_username }}
{{- fail "KEDA reads the user's name from a Secret: move settings.kafka_username to secrets.kafka_username" }}
{{- end }}
{{- end }}
