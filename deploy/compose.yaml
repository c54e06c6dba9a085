# Tenon behind nginx, on PostgreSQL. See docs/deploy.md.
name: tenon

x-tenon: &tenon
  build: {context: .., dockerfile: deploy/Dockerfile}
  image: tenon
  command: [--host, 0.0.0.0, --allow-host, "${TENON_HOST:-localhost}"]
  environment:
    TENON_STORE: postgresql://tenon@postgres/tenon
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}
    TENON_MODEL: ${TENON_MODEL:-auto}
    TENON_MODELS: /etc/tenon/models.yaml
  volumes:
    - data:/data
    - ./models.yaml:/etc/tenon/models.yaml:ro
  depends_on:
    postgres: {condition: service_healthy}
  stop_grace_period: 45s # Running work gets 30 s.
  restart: unless-stopped

services:
  tenon:
    <<: *tenon
    deploy:
      replicas: ${TENON_REPLICAS:-1}

  tenon-gpu:
    <<: *tenon
    profiles: [gpu]
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: {TORCH_INDEX: "https://pypi.org/simple"}
    image: tenon-gpu
    networks:
      default: {aliases: [tenon]}
    deploy: &gpu
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  vllm:
    profiles: [vllm]
    image: vllm/vllm-openai:v0.11.0
    command: [--model, "${VLLM_MODEL:-Qwen/Qwen2.5-7B-Instruct}", --served-model-name, served, --enable-auto-tool-choice,
              --tool-call-parser, hermes]
    environment:
      VLLM_NO_USAGE_STATS: "1"
      HF_HUB_DISABLE_TELEMETRY: "1"
    volumes: ["vllm:/root/.cache/huggingface"]
    shm_size: 4g
    deploy: *gpu
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: tenon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}
    command: [postgres, -c, max_connections=300]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, tenon]
      interval: 3s
    restart: unless-stopped

  nginx:
    image: nginx:1.28
    ports: ["${TENON_BIND:-127.0.0.1:8080}:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    restart: unless-stopped

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    secrets: [metrics_key]
    restart: unless-stopped

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment: # By default, Grafana contacts its makers or Gravatar for each of these.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/tenon.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/tenon.yaml:ro
      - ./grafana/dashboard.json:/etc/tenon/dashboard.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

secrets:
  metrics_key: {environment: METRICS_KEY}

volumes:
  data:
  postgres:
  vllm:
  prometheus:
  grafana:
