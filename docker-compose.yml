# docs/deployment.md has the three commands that start this.
name: dipserve

x-dipserve: &dipserve
  build: { context: ., args: { TORCH: cpu } }
  init: true
  restart: unless-stopped
  environment:
    DIPSERVE_DATABASE_URL: postgresql://dipserve@postgres/dipserve
    DIPSERVE_BROKER_URL: redis://redis:6379/0
    PGPASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD=... in a file named .env}
  volumes:
    - uploads:/data
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *dipserve
  stop_grace_period: 30s # Longer than DIPSERVE_SHUTDOWN_SECONDS.
  healthcheck:
    test: [CMD, dipserve, worker, --check]
    interval: 60s
    start_period: 60s

services:
  api:
    <<: *dipserve
    command: [dipserve, serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    ports:
      - ${DIPSERVE_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/healthz")
      interval: 10s
      start_period: 30s

  worker:
    <<: *worker
    command: [dipserve, worker, --device, cpu]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args:
        TORCH: ${DIPSERVE_CUDA:-cu130} # cu126 for a V100, or a driver before 580.
    command: [dipserve, worker, --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  migrate:
    <<: *dipserve
    command: [dipserve, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: dipserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD=... in a file named .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dipserve]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # It only wakes workers, and holds nothing worth keeping.
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  database:
  uploads:
