global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: streamnb
    static_configs:
      - targets: ["streamnb:8470"]
