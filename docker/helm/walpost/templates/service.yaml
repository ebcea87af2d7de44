apiVersion: v1
kind: Service
metadata:
  name: {{ include "walpost.name" . }}
  labels: {{- include "walpost.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # An unready pod's metrics and page are the ones that matter most.
  publishNotReadyAddresses: true
  selector: {{- include "walpost.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8083, targetPort: http}
