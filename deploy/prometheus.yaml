global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: tenon
    authorization:
      credentials_file: /run/secrets/metrics_key
    dns_sd_configs:
      - {names: [tenon], type: A, port: 8000, refresh_interval: 15s}
