{{- range $group, $connectors := include "walpost.groups" . | fromJson }}
{{- $name := printf "%s-%s" (include "walpost.name" $) $group }}
{{- $component := printf "app.kubernetes.io/component: %q" $group }}
{{- $selector := printf "%s\n%s" (include "walpost.selector" $) $component }}
{{- $labels := printf "%s\n%s" (include "walpost.labels" $) $component }}
{{- $pods := mergeOverwrite (deepCopy $.Values.pods) (get $.Values.groups $group | default dict) }}
{{- $files := dict "worker.properties" (include "walpost.properties" $.Values.worker) }}
{{- $secrets := $.Values.secrets }}
{{- range $connector, $given := $connectors }}
{{- $_ := set $files (printf "%s.json" $connector) (dict "name" $connector "config" $given.config | toPrettyJson) }}
{{- $secrets = concat $secrets ($given.secrets | default list) | uniq }}
{{- end }}
---
# It is changed in place. walpost takes the newest file for the newest config, so a pod of the old
# revision must not be given the old config in a new file.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
data: {{- toYaml $files | nindent 2 }}
---
# Equal pods. For each connector, the one that holds its slot relays, and the others stand by.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $pods.replicas }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  strategy:
    # A new pod is ready as a standby. One whose config is bad never is, so the old pods stay.
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels: {{- merge (fromYaml $labels) $pods.labels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (toJson $files | sha256sum)) $pods.annotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: {{ not (empty $pods.serviceAccountName) }}
      # They would set WALPOST_* variables, after the name of the Service.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      {{- range $key := list "serviceAccountName" "priorityClassName" "securityContext" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $pods $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
        {{- end }}
      containers:
        - name: walpost
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - run
            {{- range $connector, $_ := $connectors }}
            - /config/{{ $connector }}.json
            {{- end }}
            - --worker=/config/worker.properties
            {{- range $pods.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: WALPOST_LISTEN, value: "0.0.0.0:8083"}
            - {name: WALPOST_LOG_FORMAT, value: json}
            - {name: WALPOST_TOKEN_FILE, value: /token/token}
            {{- with $pods.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8083}
          # Fails only if a restart would help: never for an outage, a hold or a gap.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $pods.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: token, mountPath: /token}
            - {name: tmp, mountPath: /tmp}
            {{- range $index, $secret := $secrets }}
            - {name: secret-{{ $index }}, mountPath: /secrets/{{ $secret }}}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
        - name: token
          secret:
            secretName: {{ $.Values.tokenSecret | default (printf "%s-token" (include "walpost.name" $)) | quote }}
            defaultMode: 288  # 0440
        # For `walpost verify` and `walpost prune`.
        - name: tmp
          emptyDir: {}
        {{- range $index, $secret := $secrets }}
        - name: secret-{{ $index }}
          secret:
            secretName: {{ quote $secret }}
            defaultMode: 288  # 0440, since libpq refuses a key that others may read.
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  # An outage of Kafka makes pods unready, and must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
