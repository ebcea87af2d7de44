image:
  repository: ""  # Where you pushed the image that docker/Dockerfile builds. Required.
  tag: ""         # By default the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# The keys of a Connect worker's file. They apply to every connector.
worker: {}
#  bootstrap.servers: kafka:9092

# By name. Each gets pods of its own, unless several name the same group.
connectors: {}
#  orders-outbox:
#    group: shop
#    secrets: [orders-db]  # Secrets that only this group's pods mount.
#    config:
#      database.password: ${dir:/secrets/orders-db:password}

# Secrets that every pod mounts. Each one must exist, and appears in /secrets/NAME.
secrets: []

# A Secret whose key `token` lets a caller change things over the REST API. If this is empty the
# chart makes one, and keeps it across upgrades. Name your own if you deploy by `helm template`.
tokenSecret: ""

# What the pods of every group have.
pods:
  replicas: 2  # One relays, and the others are its standbys.
  args: []     # More options for `walpost run`, such as --debezium-metrics.
  env: []
  resources:
    requests:
      cpu: 100m
      memory: 64Mi
    limits:
      memory: 512Mi
  labels: {}
  annotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # For a cloud identity, or for reading secrets from the API. Without one, pods get no token.
  serviceAccountName: ""
  securityContext:
    runAsNonRoot: true
    fsGroup: 10001
    seccompProfile:
      type: RuntimeDefault

# By group, the keys of `pods` that differ there.
groups: {}
#  shop:
#    replicas: 3

# Needs the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
