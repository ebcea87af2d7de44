# A playground: docker compose -f docker/compose.yaml up --build
# walpost's page is at http://localhost:8083, Grafana at :3000 and Prometheus at :9090.
name: walpost

services:
  postgres:
    image: postgres:17
    command: ["postgres", "-c", "wal_level=logical", "-c", "max_slot_wal_keep_size=2GB"]
    environment:
      POSTGRES_DB: orders
      POSTGRES_PASSWORD: playground
    volumes:
      - ./compose/outbox.sql:/docker-entrypoint-initdb.d/outbox.sql:ro
    healthcheck:
      # Over TCP, which the image's set-up phase does not listen on.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=postgres"]
      interval: 2s
      retries: 30

  # Stands for the application.
  orders:
    image: postgres:17
    command: ["pgbench", "--no-vacuum", "--rate=20", "--time=86400", "--file=/order.sql", "orders"]
    environment:
      PGHOST: postgres
      PGUSER: postgres
      PGPASSWORD: playground
    volumes:
      - ./compose/order.sql:/order.sql:ro
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_NUM_PARTITIONS: 6
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  walpost:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: walpost
    pull_policy: build
    command: ["run", "/config/orders-outbox.json", "--bootstrap-servers", "kafka:9092"]
    environment:
      DB_PASSWORD: playground
    volumes:
      - ./compose/orders-outbox.json:/config/orders-outbox.json:ro
    ports:
      - 127.0.0.1:8083:8083
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    depends_on:
      postgres:
        condition: service_healthy
      kafka:
        condition: service_started

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports:
      - 127.0.0.1:9090:9090

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/walpost.json
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/walpost.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/walpost.yaml:ro
      - ./monitoring/dashboard.json:/dashboards/walpost.json:ro
    ports:
      - 127.0.0.1:3000:3000
