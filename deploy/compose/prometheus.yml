global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# The alerts and the dashboard select by these job names.
scrape_configs:
  - job_name: modstream-worker
    # Compose gives the name one address for each replica.
    dns_sd_configs: [{names: [worker], type: A, port: 9400, refresh_interval: 15s}]
  - job_name: modstream-trainer
    static_configs: [{targets: ["trainer:9401"]}]
  - job_name: modstream-serve
    static_configs: [{targets: ["serve:8080"]}]
  - job_name: modstream-review
    static_configs: [{targets: ["review:8081"]}]
