# ClickHouse with chrefresh before it, for trying out: clients and the service
# account share one user. docs/security.md sets up a real one.
#
#   docker compose up                      one server
#   docker compose --profile cluster up    a second shard too, in the cluster "shop"
x-clickhouse: &clickhouse
  image: clickhouse/clickhouse-server:26.7
  environment:
    CLICKHOUSE_USER: demo
    CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:-demo}
    CLICKHOUSE_DEFAULT_ACCESS_MANAGEMENT: "1"
  ulimits:
    nofile: 262144
  configs:
    - source: cluster
      target: /etc/clickhouse-server/config.d/cluster.xml
  healthcheck:
    test: [CMD, wget, -q, --spider, "http://127.0.0.1:8123/ping"]
    interval: 2s
    retries: 30

services:
  clickhouse:
    <<: *clickhouse
    volumes:
      - data:/var/lib/clickhouse

  shard2:
    <<: *clickhouse
    profiles: [cluster]
    volumes:
      - shard2:/var/lib/clickhouse

  chrefresh:
    build: .
    depends_on:
      clickhouse:
        condition: service_healthy
    environment:
      CHREFRESH_UPSTREAM: clickhouse://demo:${CLICKHOUSE_PASSWORD:-demo}@clickhouse:9000
      CHREFRESH_HTTP_UPSTREAM: http://clickhouse:8123
      CHREFRESH_HTTP_LISTEN: 0.0.0.0:9101
      CHREFRESH_ADMIN_LISTEN: 0.0.0.0:9102
      CHREFRESH_INSTANCE: compose
    ports:
      - 127.0.0.1:9100:9100 # native
      - 127.0.0.1:9101:9101 # HTTP
      - 127.0.0.1:9102:9102 # admin
    stop_grace_period: 45s

configs:
  cluster:
    file: deploy/compose-cluster.xml

volumes:
  data:
  shard2:
