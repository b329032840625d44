# Argilla for a team:  docker compose --env-file data/argilla/team.env -f review/compose.yaml up -d
# docs/review.md says how to write that file. The port is open on loopback only: put an HTTPS proxy in front of it.
name: benchrefresh-review

x-argilla: &argilla
  image: argilla/argilla-server:v2.8.0
  restart: unless-stopped
  depends_on:
    elasticsearch: {condition: service_healthy}
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  environment:
    ARGILLA_HOME_PATH: /var/lib/argilla
    ARGILLA_DATABASE_URL: postgresql+asyncpg://argilla:${POSTGRES_PASSWORD:?}@postgres:5432/argilla
    ARGILLA_ELASTICSEARCH: http://elasticsearch:9200
    ARGILLA_REDIS_URL: redis://redis:6379/0
    ARGILLA_AUTH_SECRET_KEY: ${ARGILLA_AUTH_SECRET_KEY:?}
    HF_HUB_DISABLE_TELEMETRY: "1"
    USERNAME: owner
    PASSWORD: ${ARGILLA_OWNER_PASSWORD:?}
    API_KEY: ${ARGILLA_API_KEY:?}

services:
  argilla:
    <<: *argilla
    ports: ["127.0.0.1:6900:6900"]
    volumes: ["argilla:/var/lib/argilla"]

  worker:
    <<: *argilla
    command: python -m argilla_server worker --num-workers 1

  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: argilla
      POSTGRES_DB: argilla
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -U, argilla], interval: 5s, retries: 30}

  elasticsearch:
    image: elasticsearch:8.17.0
    restart: unless-stopped
    environment:
      ES_JAVA_OPTS: -Xms512m -Xmx512m
      discovery.type: single-node
      xpack.security.enabled: "false"
      ingest.geoip.downloader.enabled: "false"
      cluster.routing.allocation.disk.threshold_enabled: "false"
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    healthcheck: {test: [CMD, curl, -fs, "http://localhost:9200/_cluster/health"], interval: 5s, retries: 60}

  redis:
    image: redis:7
    restart: unless-stopped

volumes:
  argilla:
  postgres:
  elasticsearch:
