# Two equal pods. The one that holds the replication slot relays, and the other is its standby.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: walpost
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: walpost
  strategy:
    # A new pod is ready as a standby, so the update never waits for the slot.
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: walpost
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8083"
    spec:
      automountServiceAccountToken: false
      # They would set WALPOST_* variables, after the name of the Service.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: walpost
      containers:
        - name: walpost
          image: walpost
          args: ["run", "/config/orders-outbox.json", "--worker", "/config/worker.properties", "--log-format", "json"]
          ports:
            - name: http
              containerPort: 8083
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /config
            - name: secrets
              mountPath: /secrets
            # For `walpost verify` and `walpost prune`.
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
        - name: config
          configMap:
            name: walpost
        - name: secrets
          secret:
            secretName: walpost
            defaultMode: 288  # 0440
---
apiVersion: v1
kind: Service
metadata:
  name: walpost
  labels:
    app.kubernetes.io/name: walpost
spec:
  clusterIP: None
  # An unready pod's metrics and page are the ones that matter most.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: walpost
  ports:
    - name: http
      port: 8083
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: walpost
spec:
  maxUnavailable: 1
  # An outage of Kafka makes pods unready, and must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: walpost
