# Justright's three roles on PostgreSQL and Redis, at http://127.0.0.1:8080.
# Set the variables below in the environment or in .env; `docker compose up` names any that is missing.
# The kubeconfig must stand alone (kubectl config view --minify --flatten), need no login plugin, and name an
# address that a container can reach. deploy/compose-repositories.yml adds pull requests.
name: justright

x-environment: &environment
  # The password goes apart from the URL, so that it may hold any character.
  DATABASE_URL: postgres://justright@postgres:5432/justright
  PGPASSWORD: &database-password ${POSTGRES_PASSWORD:?choose a password for the database}
  REDIS_URL: redis://redis:6379/0
  JUSTRIGHT_SECRET_KEY: ${JUSTRIGHT_SECRET_KEY:?make one with openssl rand -hex 32}
  JUSTRIGHT_INSTANCE: compose
  JUSTRIGHT_KUBECONFIG: /etc/justright/kubeconfig
  # Optional, to read usage from a Prometheus.
  JUSTRIGHT_PROMETHEUS_URL: ${JUSTRIGHT_PROMETHEUS_URL:-}
  JUSTRIGHT_PROMETHEUS_HEADER: ${JUSTRIGHT_PROMETHEUS_HEADER:-}
  JUSTRIGHT_PROMETHEUS_SELECTOR: ${JUSTRIGHT_PROMETHEUS_SELECTOR:-}
  # Optional, to be told of regressions. Links need the address at which people open Justright.
  JUSTRIGHT_NOTIFY: ${JUSTRIGHT_NOTIFY:-}
  JUSTRIGHT_DIGEST: ${JUSTRIGHT_DIGEST:-}
  JUSTRIGHT_PUBLIC_URL: ${JUSTRIGHT_PUBLIC_URL:-}

x-justright: &justright
  build: .
  # A kubeconfig is readable by its owner alone, so the containers run under that user's ID.
  user: ${KUBECONFIG_UID:?give the user ID that owns the kubeconfig, which id -u prints}:10001
  environment: *environment
  volumes:
    - type: bind
      source: ${JUSTRIGHT_KUBECONFIG:?give the path of a kubeconfig}
      target: /etc/justright/kubeconfig
      read_only: true
      bind:
        create_host_path: false
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  dashboard:
    <<: *justright
    command: [dashboard, --host, 0.0.0.0]
    environment:
      <<: *environment
      # Optional. Without it, /metrics is refused.
      JUSTRIGHT_METRICS_TOKEN: ${JUSTRIGHT_METRICS_TOKEN:-}
    ports: ["127.0.0.1:8080:8080"]

  controller:
    <<: *justright
    command: [controller]

  worker:
    <<: *justright
    command: [worker]

  migrate:
    <<: *justright
    entrypoint: [justright, manage, ensure_admin]  # which migrates first
    environment:
      <<: *environment
      DJANGO_SUPERUSER_USERNAME: ${DJANGO_SUPERUSER_USERNAME:-admin}
      DJANGO_SUPERUSER_PASSWORD: ${DJANGO_SUPERUSER_PASSWORD:?choose a password for the first login}
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:18-alpine
    environment:
      POSTGRES_USER: justright
      POSTGRES_PASSWORD: *database-password
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, justright]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:8-alpine
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
