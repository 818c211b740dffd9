# docs/deploy.md says how to make .env and secrets/first_key. Nothing here has a default secret.

x-container: &container
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-gradmend: &gradmend
  <<: *container
  build:
    context: .
    args:
      EXTRA_PACKAGES: ${EXTRA_PACKAGES:-}
  init: true
  stop_grace_period: 30s

# Workers get these and no more: nothing of the database, the keys or GitHub.
x-settings: &settings
  GRADMEND_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  GRADMEND_LOG_FORMAT: json
  GRADMEND_LEASE_SECONDS: ${GRADMEND_LEASE_SECONDS:-}
  GRADMEND_UPLOAD_MB: ${GRADMEND_UPLOAD_MB:-}
  GRADMEND_UNPACKED_MB: ${GRADMEND_UNPACKED_MB:-}
  GRADMEND_FILES: ${GRADMEND_FILES:-}

x-worker: &worker
  <<: *gradmend
  command: [gradmend, worker]
  environment:
    <<: *settings
    GRADMEND_SERVICE_URL: http://service:8000
    GRADMEND_ENVIRONMENTS: ${GRADMEND_ENVIRONMENTS:-}
    GRADMEND_WEIGHTS_DIR: ${GRADMEND_WEIGHTS_DIR:-}
    GRADMEND_JOB_SECONDS: ${GRADMEND_JOB_SECONDS:-}
    GRADMEND_MEMORY_MB: ${GRADMEND_MEMORY_MB:-}
    GRADMEND_LANES: ${GRADMEND_LANES:-}
    GRADMEND_PROCESSES: ${GRADMEND_PROCESSES:-}
    GRADMEND_DISK_MB: ${GRADMEND_DISK_MB:-}
    GRADMEND_OUTPUT_MB: ${GRADMEND_OUTPUT_MB:-}
  # bubblewrap makes namespaces and mounts a /proc of its own, which Docker's defaults forbid.
  security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  networks: [jobs]
  depends_on:
    service: {condition: service_healthy}
  healthcheck:
    test: [CMD, gradmend, doctor]
    interval: 60s
    timeout: 30s

# The kernel's backstop for what the watchdog misses: one job's memory and scratch space, and the worker itself.
x-worker-limits: &worker-limits
  memory: ${WORKER_MEMORY:-16g}
  pids: 8192

services:
  service:
    <<: *gradmend
    command: [gradmend, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      GRADMEND_DATABASE_URL: postgresql://gradmend:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/gradmend
      GRADMEND_FIRST_KEY_FILE: /run/secrets/first_key
      GRADMEND_RETENTION_DAYS: ${GRADMEND_RETENTION_DAYS-30}
      GRADMEND_PUBLIC_URL: ${GRADMEND_PUBLIC_URL:-}
      GRADMEND_MAX_ATTEMPTS: ${GRADMEND_MAX_ATTEMPTS:-}
      GRADMEND_REQUESTS_PER_MINUTE: ${GRADMEND_REQUESTS_PER_MINUTE:-}
      GRADMEND_SUBMISSIONS_PER_MINUTE: ${GRADMEND_SUBMISSIONS_PER_MINUTE:-}
      GRADMEND_QUEUED_JOBS: ${GRADMEND_QUEUED_JOBS:-}
      GRADMEND_SSO_HEADER: ${GRADMEND_SSO_HEADER:-}
      GRADMEND_SSO_PROXIES: ${GRADMEND_SSO_PROXIES:-}
      GRADMEND_GITHUB_APP_ID: ${GRADMEND_GITHUB_APP_ID:-}
      GRADMEND_GITHUB_PRIVATE_KEY_FILE: ${GRADMEND_GITHUB_PRIVATE_KEY_FILE:-}
      GRADMEND_GITHUB_WEBHOOK_SECRET: ${GRADMEND_GITHUB_WEBHOOK_SECRET:-}
      GRADMEND_GITHUB_API_URL: ${GRADMEND_GITHUB_API_URL:-}
      GRADMEND_GITHUB_ACCOUNTS: ${GRADMEND_GITHUB_ACCOUNTS:-}
      GRADMEND_GITHUB_REPORT_LINKS: ${GRADMEND_GITHUB_REPORT_LINKS:-}
    secrets: [first_key]
    ports: ["${PUBLISH_AT:-127.0.0.1:8000}:8000"]
    networks: [outside, jobs, database]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *worker
    deploy:
      resources:
        limits: *worker-limits

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    deploy:
      resources:
        limits: *worker-limits
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu, compute, utility]}]

  # It saves nothing: the service sends lost messages again from the database.
  redis:
    <<: *container
    image: redis:7
    user: redis
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    networks: [jobs]
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s

  postgres:
    <<: *container
    image: postgres:15
    user: postgres
    environment:
      POSTGRES_USER: gradmend
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, gradmend]
      interval: 5s
      start_period: 60s

networks:
  outside: {}
  jobs: {internal: true}
  database: {internal: true}

volumes:
  database: {}

secrets:
  first_key:
    file: secrets/first_key
