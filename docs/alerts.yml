# Prometheus alert rules for `gputrace --metrics`. monitoring.md says what each assumes.
groups:
  - name: gputrace
    rules:
      - record: gputrace:memory_bytes
        expr: gputrace_memory_in_use_bytes or gputrace_memory_held_bytes

      - alert: GpuProgramStalled
        expr: gputrace_stalled == 1 or gputrace_blocked_seconds > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Process {{ $labels.pid }} makes no progress on its GPU.

      - alert: GpuProgramSlowedDown
        expr: |
          quantile_over_time(0.5, gputrace_step_seconds[10m])
            > 1.2 * quantile_over_time(0.5, gputrace_step_seconds[2h] offset 30m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The steps of process {{ $labels.pid }} take over 20% longer than they did.

      # Its lowest level has risen twice in a row, so a cache that has filled is no alert.
      - alert: GpuMemoryGrowing
        expr: |
          predict_linear(gputrace:memory_bytes[1h], 24 * 3600) > gputrace_gpu_memory_bytes
            and min_over_time(gputrace:memory_bytes[10m]) > min_over_time(gputrace:memory_bytes[10m] offset 20m)
            and min_over_time(gputrace:memory_bytes[10m] offset 20m) > min_over_time(gputrace:memory_bytes[10m] offset 40m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: At this rate, process {{ $labels.pid }} fills GPU {{ $labels.gpu }} within a day.

      # The others wait for a straggler inside their collectives, so it is the rank with the least time in them.
      - alert: GpuRankStraggling
        expr: |
          rate(gputrace_communication_seconds_total{rank!=""}[5m])
            < on (job) group_left avg by (job) (rate(gputrace_communication_seconds_total{rank!=""}[5m])) - 0.05
            and rate(gputrace_communication_seconds_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The other ranks wait for rank {{ $labels.rank }}.
