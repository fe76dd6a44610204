# A server, a worker and PostgreSQL on one machine. See docs/deployment.md.
name: adjudge

x-settings: &settings
  ADJUDGE_DATABASE_URL: postgresql+psycopg://adjudge@postgres/adjudge
  # Apart from the URL, where some characters would need escaping.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?Choose a password and put it in .env}

x-adjudge: &adjudge
  build: .
  read_only: true
  tmpfs: [/tmp]
  volumes: [data:/data]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on:
    postgres:
      condition: service_healthy

services:
  server:
    <<: *adjudge
    environment:
      <<: *settings
      ADJUDGE_TAKE_JOBS: "off"
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *adjudge
    command: [adjudge, worker]
    environment: *settings
    healthcheck:
      disable: true # The image's check asks the HTTP server, which a worker lacks.

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: adjudge
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=adjudge]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
