apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnector
metadata:
  name: orders
spec:
  class: io.debezium.connector.postgresql.PostgresConnector
  config:
    plugin.name: pgoutput
    database.hostname: 127.0.0.1
    database.user: postgres
    database.password: lab-password
    database.dbname: orders
    database.sslmode: disable
    topic.prefix: orders
    table.include.list: public.outbox,public.spare
    snapshot.mode: no_data
    publication.autocreate.mode: filtered
    heartbeat.interval.ms: 10000
    extended.headers.enabled: false
    time.precision.mode: isostring
    key.converter: org.apache.kafka.connect.json.JsonConverter
    key.converter.schemas.enable: false
    value.converter: org.apache.kafka.connect.json.JsonConverter
    value.converter.schemas.enable: false
    header.converter: org.apache.kafka.connect.storage.StringConverter
    transforms: outbox
    transforms.outbox.type: io.debezium.transforms.outbox.EventRouter
    transforms.outbox.route.topic.replacement: ${routedByValue}.events
    transforms.outbox.table.expand.json.payload: true
    transforms.outbox.table.fields.additional.placement: type:header:eventType,type:envelope
