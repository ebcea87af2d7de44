# kubectl create secret generic orders-db --from-file=password=PASSWORD_FILE
# helm install walpost docker/helm/walpost --values docker/helm/example.yaml
image:
  repository: registry.example/walpost
worker:
  bootstrap.servers: kafka:9092
connectors:
  orders-outbox:
    secrets: [orders-db]
    config:
      connector.class: io.debezium.connector.postgresql.PostgresConnector
      database.hostname: orders-db
      database.dbname: orders
      database.user: walpost
      database.password: ${dir:/secrets/orders-db:password}
      topic.prefix: orders
      slot.name: orders_outbox
      table.include.list: public.outbox
      transforms: outbox
      transforms.outbox.type: io.debezium.transforms.outbox.EventRouter
      transforms.outbox.route.topic.replacement: ${routedByValue}.events
      transforms.outbox.table.expand.json.payload: true
      key.converter: org.apache.kafka.connect.storage.StringConverter
      value.converter: org.apache.kafka.connect.json.JsonConverter
      value.converter.schemas.enable: false
