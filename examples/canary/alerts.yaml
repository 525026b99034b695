# Prometheus rules for the file that `shakedown canary --prometheus` writes.
# The times suit a passive check every five minutes.
groups:
  - name: shakedown-canary
    rules:
      - alert: CanaryFault
        expr: shakedown_canary_state{state="fault"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} has a fault"
      - alert: CanaryNodeChanged
        expr: shakedown_canary_state{state="changed"} == 1
        labels: {severity: warning}
        annotations:
          summary: "A part, version, setting or speed of {{ $labels.node }} is not the baseline's"
      - alert: CanaryNotTested
        expr: shakedown_canary_state{state="not-tested"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Some check of {{ $labels.node }} cannot run"
      - alert: CanaryBadInput
        expr: shakedown_canary_exit_status == 2
        labels: {severity: warning}
        annotations:
          summary: "The canary on {{ $labels.instance }} has a bad baseline or option"
      - alert: CanaryDead
        expr: time() - shakedown_canary_last_run_timestamp_seconds{form="passive"} > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "The canary on {{ $labels.instance }} has not run for 15 minutes"
      - alert: CanaryAbsent
        expr: absent(shakedown_canary_last_run_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No canary reports
