# Two replicas on one PostgreSQL. Untested: see docs/how-to/production.md.
x-replica: &replica
  build: .
  command: [serve, --graphs, /graphs]
  environment:
    NEXTSPEAKER_STORE: postgresql://nextspeaker@database/nextspeaker
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose one}
    NEXTSPEAKER_MODEL:
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
  volumes: ["./examples:/graphs:ro"]
  depends_on: {database: {condition: service_healthy}}
  restart: unless-stopped
  stop_grace_period: 15s

services:
  one:
    <<: *replica
    ports: ["127.0.0.1:50051:50051"]
  two:
    <<: *replica
    ports: ["127.0.0.1:50052:50051"]
  database:
    image: postgres:15
    environment:
      POSTGRES_USER: nextspeaker
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, nextspeaker]
      interval: 2s
      retries: 30
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped

volumes:
  database:
