# One machine: nginx, two nodes, Postgres and Valkey. docs/operations/deploying.md says what to put in deploy/.env and deploy/tls.
name: flashgate

x-node: &node
  build: ..
  restart: unless-stopped
  init: true
  # A node gives requests in flight 10 s to finish.
  stop_grace_period: 20s
  ulimits: { nofile: 200000 }
  # The nodes share nginx's network, so that nginx.conf serves as it is, and nothing else can reach them.
  network_mode: service:nginx
  depends_on:
    postgres: { condition: service_healthy }
    valkey: { condition: service_started }
  env_file: .env

x-environment: &environment
  HOST: 127.0.0.1
  DATABASE_URL: postgresql://flashgate:${POSTGRES_PASSWORD:?}@postgres/flashgate
  REDIS_URL: redis://:${VALKEY_PASSWORD:?}@valkey
  FLASHGATE_TRUSTED_PROXIES: 127.0.0.1

services:
  nginx:
    image: nginx:1.28
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    ulimits: { nofile: 200000 }
    sysctls:
      net.core.somaxconn: 65535
      net.ipv4.ip_local_port_range: 10000 65535
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
      - ./tls:/etc/nginx/tls:ro

  node-a:
    <<: *node
    environment: { <<: *environment, PORT: 4000 }

  node-b:
    <<: *node
    environment: { <<: *environment, PORT: 4001 }

  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: flashgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, flashgate]
      interval: 2s
      retries: 30

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --requirepass, "${VALKEY_PASSWORD:?}", --save, ""]

volumes:
  postgres:
