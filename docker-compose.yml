# docker compose up                    three nodes behind http://127.0.0.1:8080
# docker compose up --scale node=50    fifty
# See docs/deployment.md.

x-environment: &environment
  TRUSTMESH_OPEN: "true"  # only the host's loopback is published; a key, if set, is still required
  TRUSTMESH_API_KEY: ${TRUSTMESH_API_KEY:-}
  TRUSTMESH_WRITE_KEY: ${TRUSTMESH_WRITE_KEY:-}
  TRUSTMESH_READ_KEY: ${TRUSTMESH_READ_KEY:-}
  TRUSTMESH_SECRET: ${TRUSTMESH_SECRET:-}
  TRUSTMESH_LOG_LEVEL: ${TRUSTMESH_LOG_LEVEL:-}

x-health: &health
  test: [CMD, busybox, wget, -q, -O, /dev/null, -Y, "off", "http://127.0.0.1:8080/health/ready"]
  timeout: 10s
  start_period: 2m

x-server: &server
  image: trustmesh:local
  pull_policy: never
  # The script needs root and these capabilities; the server that it starts has neither.
  entrypoint: [compose-start.sh]
  user: root
  cap_drop: [ALL]
  cap_add: [NET_ADMIN, SETUID, SETGID, KILL]  # KILL lets init pass signals on
  security_opt: ["no-new-privileges:true"]
  # Ignore the gateway's advice to talk directly. Only with forwarding on does `all` overrule eth0.
  sysctls:
    net.ipv4.conf.all.accept_redirects: 0
    net.ipv4.ip_forward: 1
  read_only: true
  tmpfs: [/tmp]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  logging:
    driver: json-file
    options: {max-size: 5m, max-file: "3"}

services:
  bootstrap:
    <<: *server
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        BASE: ${TRUSTMESH_BASE:-python:3.11-slim}
        BUILDER: ${TRUSTMESH_BUILDER:-python:3.11-slim}
    command: [trustmesh-bootstrap]
    environment: *environment
    ports: ["127.0.0.1:${TRUSTMESH_PORT:-8080}:8080"]
    volumes: ["secret:/secret"]
    healthcheck:
      <<: *health
      interval: 5s

  node:
    <<: *server
    depends_on: [bootstrap]
    command: [trustmesh-node, --data, /data, --pool, --join, "bootstrap:8080"]
    environment:
      <<: *environment
      TRUSTMESH_ADOPT_AFTER: ${TRUSTMESH_ADOPT_AFTER:-}
    volumes: ["data:/data", "secret:/secret"]
    healthcheck:
      <<: *health
      interval: 30s  # the engine spends more on one check than an idle node does in seconds
    deploy:
      replicas: 3

volumes:
  data:
  secret:
