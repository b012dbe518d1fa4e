# STREAMNB_TOKEN=$(openssl rand -hex 16) docker compose -f deploy/compose.yaml up
name: streamnb
services:
  kafka:
    # Kafka 4.3.0 to 4.4.0 can leave transactions hanging. For a volume that one of them made, see CHANGELOG.md.
    image: apache/kafka:${KAFKA_VERSION:-4.2.2}
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 10s
      retries: 12

  streamnb:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [run, --kafka, "kafka:19092", --listen, "0.0.0.0:8470"]
    environment:
      STREAMNB_TOKEN: ${STREAMNB_TOKEN:?set STREAMNB_TOKEN to a secret of your choice}
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["state:/var/lib/streamnb"]
    depends_on: {kafka: {condition: service_healthy}}
    restart: unless-stopped
    stop_grace_period: 30s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/streamnb.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/streamnb.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/streamnb.json:ro

volumes:
  kafka:
  state:
