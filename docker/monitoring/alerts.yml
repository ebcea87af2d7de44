# Prometheus alert rules. docs/operating/runbook.md has an entry for each.
groups:
  - name: walpost-relays
    rules:
      - alert: WalpostDown
        expr: up{job=~".*walpost.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "walpost at {{ $labels.instance }} does not answer"

      - alert: WalpostConnectorFailed
        expr: walpost_connector_state{state=~"failed|stuck"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} is {{ $labels.state }}"

      - alert: WalpostConnectorHeld
        expr: walpost_connector_state{state="held"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} is held at an event that it cannot send"

      # Summed, so that moving between these states does not start the wait anew.
      - alert: WalpostCannotDeliver
        expr: sum without (state) (walpost_connector_state{state=~"starting|reconnecting|stalled"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} cannot reach PostgreSQL or Kafka"

      - alert: WalpostOnlyStandbys
        expr: >
          max by (job, connector) (walpost_connector_state{state="standby"}) == 1
          unless max by (job, connector) (walpost_connector_state{state!="standby"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Every instance of {{ $labels.connector }} waits for another"

      - alert: WalpostEventsDelayed
        expr: >
          walpost_oldest_unconfirmed_age_seconds > 60
          or walpost_outbox_oldest_pending_age_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An event of {{ $labels.connector }} has waited for {{ $value | humanizeDuration }}"

      - alert: WalpostDeadLetters
        expr: increase(walpost_dead_letters_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} has set events aside as dead letters"

  # These hold for a relay's own slot, and for every slot that `walpost slots --listen` exports.
  - name: walpost-slots
    rules:
      - alert: WalpostSlotLagHigh
        expr: walpost_slot_lag_bytes > 2^30 unless ignoring (state) walpost_slot_state{state="invalid"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The slot {{ $labels.slot }} lags by {{ $value | humanize1024 }}B"

      - alert: WalpostSlotFillsDisk
        expr: walpost_slot_retained_bytes > 10 * 2^30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The slot {{ $labels.slot }} retains {{ $value | humanize1024 }}B of WAL"

      # A healthy slot's headroom swings too, so the forecast counts only once a quarter is used.
      - alert: WalpostSlotNearInvalidation
        expr: >
          walpost_slot_headroom_bytes < walpost_slot_retained_bytes / 4
          or walpost_slot_headroom_bytes < walpost_slot_retained_bytes * 3
          and predict_linear(walpost_slot_headroom_bytes[15m], 3600) < 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The slot {{ $labels.slot }} is invalidated after {{ $value | humanize1024 }}B more WAL"

      - alert: WalpostSlotInvalid
        expr: walpost_slot_state{state="invalid"} == 1
        labels: {severity: critical}
        annotations:
          summary: "The server has invalidated the slot {{ $labels.slot }}"

      # A standby's copies of slots have no client by design.
      - alert: WalpostSlotAbandoned
        expr: >
          walpost_slot_state{state="inactive"} == 1
          unless ignoring (slot, state) walpost_slot_server_standby == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Nothing has used the slot {{ $labels.slot }} for an hour"

      - alert: WalpostSlotHoldsBackVacuum
        expr: walpost_slot_xid_age > 500e6
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The slot {{ $labels.slot }} keeps vacuum {{ $value | humanize }} transactions behind"

      - alert: WalpostFailoverNotReady
        expr: walpost_slot_failover_ready == 0 and walpost_slot_failover == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The slot {{ $labels.slot }} would not survive a failover"

      - alert: WalpostSlotsUnreadable
        expr: walpost_slot_server_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "walpost at {{ $labels.instance }} cannot read the server's slots"
