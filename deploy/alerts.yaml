# A warning means that a target is missed. A critical alert means that someone should act now.
groups:
  - name: tenon-figures
    # A ratio has no value until there is enough traffic for it to mean something.
    rules:
      - record: tenon:tool_success:ratio1h
        expr: >-
          sum(increase(tenon_tool_calls_total{outcome="done"}[1h]))
          / (sum(increase(tenon_tool_calls_total{outcome!="declined"}[1h])) >= 20)
      - record: tenon:first_try_valid:ratio1h
        expr: >-
          sum(increase(tenon_first_tries_total{outcome="valid"}[1h]))
          / (sum(increase(tenon_first_tries_total[1h])) >= 20)
      - record: tenon:cache_hit:ratio1h
        expr: >-
          sum(increase(tenon_cache_lookups_total{outcome="hit"}[1h]))
          / (sum(increase(tenon_cache_lookups_total[1h])) >= 100)
      - record: tenon:step_gap_seconds:p95_5m
        expr: histogram_quantile(0.95, sum by (le) (rate(tenon_step_gap_seconds_bucket[5m])))
      - record: tenon:fallbacks:increase1h
        expr: sum(increase(tenon_fallbacks_total[1h]))
      - record: tenon:waiting_requests:sum
        expr: sum(tenon_queue_depth{queue="requests"})
      - record: tenon:completion_tokens:rate5m
        expr: sum(rate(tenon_tokens_total{kind="completion"}[5m]))

  - name: tenon-alerts
    rules:
      - alert: TenonToolsFailing
        expr: tenon:tool_success:ratio1h < 0.995
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of tool calls succeeded in the last hour."}
      - alert: TenonToolsFailing
        expr: tenon:tool_success:ratio1h < 0.98
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of tool calls succeeded in the last hour."}

      - alert: TenonFirstTriesInvalid
        expr: tenon:first_try_valid:ratio1h < 0.95
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of first replies were valid in the last hour."}
      - alert: TenonFirstTriesInvalid
        expr: tenon:first_try_valid:ratio1h < 0.85
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of first replies were valid in the last hour."}

      - alert: TenonStepsSlow
        expr: tenon:step_gap_seconds:p95_5m > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "One step in twenty starts {{ $value | humanizeDuration }} after the one before."}
      - alert: TenonStepsSlow
        expr: tenon:step_gap_seconds:p95_5m > 2
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "One step in twenty starts {{ $value | humanizeDuration }} after the one before."}

      - alert: TenonCacheMissing
        expr: tenon:cache_hit:ratio1h < 0.7
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of requests were answered from the cache in the last hour."}
      - alert: TenonCacheMissing
        expr: tenon:cache_hit:ratio1h < 0.3
        for: 30m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of requests were answered from the cache in the last hour."}

      - alert: TenonFallbacks
        expr: tenon:fallbacks:increase1h >= 5
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanize }} calls went to a fallback in the last hour."}
      - alert: TenonFallbacks
        expr: tenon:fallbacks:increase1h >= 20
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanize }} calls went to a fallback in the last hour."}

      - alert: TenonQueueDeep
        expr: tenon:waiting_requests:sum > 10
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} requests are waiting for a slot."}
      - alert: TenonQueueDeep
        expr: tenon:waiting_requests:sum > 100
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} requests are waiting for a slot."}

      # Tokens count when their run ends, and an idle server makes none.
      - alert: TenonTokensSlow
        expr: tenon:completion_tokens:rate5m < 5 and sum(min_over_time(tenon_runs_in_progress[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The server is busy, and writes {{ $value | humanize }} tokens a second."}
      - alert: TenonTokensSlow
        expr: tenon:completion_tokens:rate5m == 0 and sum(min_over_time(tenon_runs_in_progress[5m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "The server is busy, and has finished no run."}

      - alert: TenonDown
        expr: up{job="tenon"} == 0 or tenon_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is not ready."}
      - alert: TenonDown
        expr: absent(tenon_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No replica is ready."}
