{{/* Renders nothing. It refuses values that would deploy, and then do harm or nothing. */}}
{{- $_ := required "Set image.repository to where you pushed walpost's image" .Values.image.repository }}
{{- if not .Values.connectors }}
{{- fail "Give at least one connector under `connectors`" }}
{{- end }}
{{- if not (get .Values.worker "bootstrap.servers") }}
{{- fail "Give the brokers as `bootstrap.servers` under `worker`" }}
{{- end }}

{{- $groups := include "walpost.groups" . | fromJson }}
{{- range $group, $_ := $groups }}
{{- $name := printf "%s-%s" (include "walpost.name" $) $group }}
{{- if or (gt (len $name) 63) (not (regexMatch "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$" $group)) }}
{{- fail (printf "%q cannot name a Deployment. Give the connector a `group` of lower-case letters, digits and hyphens that keeps this within 63 characters" $name) }}
{{- end }}
{{- end }}
{{- range $group, $_ := .Values.groups }}
{{- if not (hasKey $groups $group) }}
{{- fail (printf "groups.%s has no connector. The groups are: %s" $group (keys $groups | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}

{{/* In separate pods, one of two connectors on a slot would wait for ever as the other's standby. */}}
{{- $slots := dict }}
{{- $configs := dict "worker" .Values.worker }}
{{- range $name, $connector := .Values.connectors }}
{{- $config := $connector.config }}
{{- $_ := set $configs (printf "connectors.%s.config" $name) $config }}
{{- if ne (get $config "walpost.source" | lower) "polling" }}
{{- $slot := printf "%v on %v:%v" (dig "slot.name" "debezium" $config) (get $config "database.hostname") (dig "database.port" 5432 $config) }}
{{- if hasKey $slots $slot }}
{{- fail (printf "The connectors %s and %s both use the slot %s. Give each its own slot.name" (get $slots $slot) $name $slot) }}
{{- end }}
{{- $_ := set $slots $slot $name }}
{{- end }}
{{- end }}

{{- range $place, $config := $configs }}
{{- range $key, $value := $config }}
{{- $text := include "walpost.text" $value }}
{{- $secret := regexMatch "(?i)(password|secret|secret\\.id|secret\\.access\\.key|token|user\\.info|keystore\\.key)$" $key }}
{{- $login := and (hasSuffix "jaas.config" $key) (regexMatch "(?i)(password|secret|token)\\s*=" $text) }}
{{- if and (or $secret $login) $text (not (contains "${" $text)) }}
{{- fail (printf "%s under %s would be readable in a ConfigMap. List a Secret under `secrets`, and write ${dir:/secrets/NAME:KEY}" $key $place) }}
{{- end }}
{{- end }}
{{- end }}
