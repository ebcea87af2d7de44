# For `promtool test rules`.
rule_files: [../../../docker/monitoring/alerts.yml]
tests:
  - name: a healthy pair, a short restart, a swinging slot and a standby server raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="walpost", instance="a"}', values: 1x10 0 1x80}
      - {series: 'up{job="node", instance="c"}', values: 0x90}
      - {series: 'walpost_connector_state{job="walpost", instance="a", connector="c", state="streaming"}', values: 1x10 0 0 1x80}
      - {series: 'walpost_connector_state{job="walpost", instance="a", connector="c", state="reconnecting"}', values: 0x10 1 1 0x80}
      - {series: 'walpost_connector_state{job="walpost", instance="b", connector="c", state="standby"}', values: 1x90}
      - {series: 'walpost_dead_letters_total{connector="c"}', values: 3x90}
      - {series: 'walpost_oldest_unconfirmed_age_seconds{connector="c"}', values: 0x10 70 130 0x80}
      - {series: 'walpost_slot_headroom_bytes{slot="s"}', values: 1000-20x10 1000x80}
      - {series: 'walpost_slot_retained_bytes{slot="s"}', values: 0+20x10 0x80}
      - {series: 'walpost_slot_failover{slot="s"}', values: 0x90}
      - {series: 'walpost_slot_failover_ready{slot="s"}', values: 0x90}
      - {series: 'walpost_slot_state{instance="d", slot="copy", state="inactive"}', values: 1x90}
      - {series: 'walpost_slot_server_standby{instance="d"}', values: 1x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: relays in trouble
    interval: 1m
    input_series:
      - {series: 'up{job="walpost", instance="a"}', values: 0x20}
      - {series: 'walpost_connector_state{connector="broken", state="failed"}', values: 1x20}
      - {series: 'walpost_connector_state{connector="blocked", state="held"}', values: 1x20}
      - {series: 'walpost_connector_state{connector="flapping", state="stalled"}', values: 1 0 1 0 1 0 1}
      - {series: 'walpost_connector_state{connector="flapping", state="reconnecting"}', values: 0 1 0 1 0 1 0}
      - {series: 'walpost_connector_state{instance="a", connector="waiting", state="standby"}', values: 1x20}
      - {series: 'walpost_connector_state{instance="b", connector="waiting", state="standby"}', values: 1x20}
      - {series: 'walpost_oldest_unconfirmed_age_seconds{connector="slow"}', values: 90x20}
      - {series: 'walpost_outbox_oldest_pending_age_seconds{connector="polled"}', values: 120x20}
      - {series: 'walpost_dead_letters_total{connector="tolerant"}', values: 0 0 1x30}
    alert_rule_test:
      - alertname: WalpostDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: walpost, instance: a}
            exp_annotations: {summary: walpost at a does not answer}
      - alertname: WalpostConnectorFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, connector: broken, state: failed}
            exp_annotations: {summary: broken is failed}
      - alertname: WalpostConnectorHeld
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, connector: blocked, state: held}
            exp_annotations: {summary: blocked is held at an event that it cannot send}
      - alertname: WalpostCannotDeliver
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, connector: flapping}
            exp_annotations: {summary: flapping cannot reach PostgreSQL or Kafka}
      - alertname: WalpostOnlyStandbys
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, connector: waiting}
            exp_annotations: {summary: Every instance of waiting waits for another}
      - alertname: WalpostEventsDelayed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, connector: slow}
            exp_annotations: {summary: An event of slow has waited for 1m 30s}
          - exp_labels: {severity: warning, connector: polled}
            exp_annotations: {summary: An event of polled has waited for 2m 0s}
      - alertname: WalpostDeadLetters
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, connector: tolerant}
            exp_annotations: {summary: tolerant has set events aside as dead letters}
      - {alertname: WalpostDeadLetters, eval_time: 20m, exp_alerts: []}

  - name: slots in trouble
    interval: 1m
    input_series:
      - {series: 'walpost_slot_lag_bytes{slot="stalled"}', values: 2147483648x70}
      - {series: 'walpost_slot_retained_bytes{slot="stalled"}', values: 21474836480x70}
      - {series: 'walpost_slot_state{slot="stalled", state="inactive"}', values: 1x70}
      - {series: 'walpost_slot_state{slot="stalled", state="invalid"}', values: 0x70}
      - {series: 'walpost_slot_xid_age{slot="stalled"}', values: 600000000x70}
      - {series: 'walpost_slot_server_standby', values: 0x70}
      - {series: 'walpost_slot_lag_bytes{slot="lost"}', values: 2147483648x70}
      - {series: 'walpost_slot_state{slot="lost", state="invalid"}', values: 1x70}
      - {series: 'walpost_slot_headroom_bytes{slot="full"}', values: 100x70}
      - {series: 'walpost_slot_retained_bytes{slot="full"}', values: 900x70}
      - {series: 'walpost_slot_headroom_bytes{slot="filling"}', values: 1000-20x40}
      - {series: 'walpost_slot_retained_bytes{slot="filling"}', values: 0+20x40}
      - {series: 'walpost_slot_headroom_bytes{slot="creeping"}', values: 600-1x40}
      - {series: 'walpost_slot_retained_bytes{slot="creeping"}', values: 400+1x40}
      - {series: 'walpost_slot_failover{slot="exposed"}', values: 1x70}
      - {series: 'walpost_slot_failover_ready{slot="exposed"}', values: 0x70}
      - {series: 'walpost_slot_server_up{instance="a"}', values: 0x70}
    alert_rule_test:
      - alertname: WalpostSlotLagHigh
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, slot: stalled}
            exp_annotations: {summary: The slot stalled lags by 2GiB}
      - alertname: WalpostSlotFillsDisk
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, slot: stalled}
            exp_annotations: {summary: The slot stalled retains 20GiB of WAL}
      - alertname: WalpostSlotNearInvalidation
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, slot: full}
            exp_annotations: {summary: The slot full is invalidated after 100B more WAL}
          - exp_labels: {severity: critical, slot: filling}
            exp_annotations: {summary: The slot filling is invalidated after 600B more WAL}
      - alertname: WalpostSlotInvalid
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, slot: lost, state: invalid}
            exp_annotations: {summary: The server has invalidated the slot lost}
      - {alertname: WalpostSlotAbandoned, eval_time: 59m, exp_alerts: []}
      - alertname: WalpostSlotAbandoned
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, slot: stalled, state: inactive}
            exp_annotations: {summary: Nothing has used the slot stalled for an hour}
      - alertname: WalpostSlotHoldsBackVacuum
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, slot: stalled}
            exp_annotations: {summary: The slot stalled keeps vacuum 600M transactions behind}
      - alertname: WalpostFailoverNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, slot: exposed}
            exp_annotations: {summary: The slot exposed would not survive a failover}
      - alertname: WalpostSlotsUnreadable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: walpost at a cannot read the server's slots}
