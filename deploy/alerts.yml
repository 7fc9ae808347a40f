# Prometheus rules. Scrape every node's /metrics as the job "flashgate". docs/operations/runbook.md has a section for each.
groups:
  - name: flashgate
    rules:
      - alert: FlashgateNodeDown
        expr: up{job="flashgate"} == 0
        for: 30s
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} does not answer." }

      - alert: FlashgatePostgresUnreachable
        expr: flashgate_postgres_up == 0
        for: 15s
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} cannot reach Postgres, and sells nothing." }

      - alert: FlashgateRedisUnreachable
        expr: flashgate_redis_up == 0
        for: 15s
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} cannot use Redis, and counts rate limits by itself." }

      - alert: FlashgateNoLeader
        expr: sum(flashgate_leaders) < 1
        for: 15s
        labels: { severity: page }
        annotations: { summary: "No process leads, so fair lines stand still." }

      - alert: FlashgateOutboxStuck
        expr: max(flashgate_outbox_age_seconds) > 15
        for: 30s
        labels: { severity: page }
        annotations: { summary: "Order updates and webhooks are {{ $value | humanizeDuration }} behind." }

      - alert: FlashgateExpiryStuck
        expr: max(flashgate_overdue_seconds) > 15
        for: 30s
        labels: { severity: page }
        annotations: { summary: "Unpaid orders are not giving their units back." }

      - alert: FlashgatePurchasesFailing
        expr: |
          sum(rate(flashgate_calls_total{field="purchase", outcome=~"UNAVAILABLE|OUTCOME_UNKNOWN"}[1m]))
            / sum(rate(flashgate_calls_total{field="purchase"}[1m])) > 0.05
        for: 1m
        labels: { severity: page }
        annotations: { summary: "{{ $value | humanizePercentage }} of purchases get no decision." }

      - alert: FlashgatePurchasesSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(flashgate_call_seconds_bucket{field="purchase"}[1m]))) > 0.5
        for: 1m
        labels: { severity: warn }
        annotations: { summary: "The p99 of purchases is {{ $value | humanizeDuration }}." }

      - alert: FlashgateShedding
        expr: sum(rate(flashgate_turned_away_total[1m])) > 10
        for: 1m
        labels: { severity: warn }
        annotations: { summary: "Visitors are being turned away at the entrance." }

      - alert: FlashgateInternalErrors
        expr: |
          sum(flashgate_calls_total{outcome="INTERNAL_SERVER_ERROR"})
            > (sum(flashgate_calls_total{outcome="INTERNAL_SERVER_ERROR"} offset 5m) or vector(0))
        labels: { severity: warn }
        annotations: { summary: 'A request met a bug. Look for "A request failed" in the log.' }

      - alert: FlashgateGateWrong
        expr: sum(increase(flashgate_gates_repaired_total{found="wrong"}[5m])) > 0
        labels: { severity: warn }
        annotations: { summary: "Redis had counts that Postgres never had. Did Postgres lose commits?" }

      - alert: FlashgateWebhooksFailed
        expr: max(flashgate_webhooks_failed) > 0
        labels: { severity: warn }
        annotations: { summary: "{{ $value }} webhooks were given up, and wait to be replayed." }
