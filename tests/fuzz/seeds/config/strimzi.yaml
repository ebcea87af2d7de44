apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnector
metadata: {name: &name shop}
spec:
  class: io.debezium.connector.postgresql.PostgresConnector
  config:
    database.hostname: db
    database.user: relay
    database.dbname: *name
    topic.prefix: "shop"
    heartbeat.action.query: |
      SELECT 1
