# For `promtool test rules`. In each case process 1 has the fault, and the others only look as if they might.
rule_files: [../../docs/alerts.yml]
tests:
  - name: a stall, but not a long wait or an idle server
    interval: 1m
    input_series:
      - {series: 'gputrace_blocked_seconds{pid="1"}', values: 0+60x10}
      - {series: 'gputrace_blocked_seconds{pid="2"}', values: 0 60 0 60 100 0 60 0 60 100 0}
      - {series: 'gputrace_last_call_age_seconds{pid="3"}', values: 0+60x10}
      - {series: 'gputrace_stalled{pid="4"}', values: 0x6 1x3}
    alert_rule_test:
      - eval_time: 5m
        alertname: GpuProgramStalled
        exp_alerts:
          - &stalled
            exp_labels: {severity: critical, pid: "1"}
            exp_annotations: {summary: Process 1 makes no progress on its GPU.}
      - eval_time: 10m
        alertname: GpuProgramStalled
        exp_alerts:
          - *stalled
          - exp_labels: {severity: critical, pid: "4"}
            exp_annotations: {summary: Process 4 makes no progress on its GPU.}

  - name: a slowdown, but not a checkpoint or a slow start
    interval: 1m
    input_series:
      - {series: 'gputrace_step_seconds{pid="1"}', values: 0.1x120 0.13x30}
      - {series: 'gputrace_step_seconds{pid="2"}', values: 0.1x135 5x2 0.1x12}
      - {series: 'gputrace_step_seconds{pid="3"}', values: 0.5x10 0.1x140}
    alert_rule_test:
      - eval_time: 145m
        alertname: GpuProgramSlowedDown
        exp_alerts:
          - exp_labels: {severity: warning, pid: "1"}
            exp_annotations: {summary: The steps of process 1 take over 20% longer than they did.}

  - name: a leak, but not a cache that has filled or growth that will take weeks
    interval: 1m
    input_series:
      - {series: 'gputrace_memory_in_use_bytes{pid="1",gpu="0"}', values: 1e9+1e8x90}
      - {series: 'gputrace_memory_held_bytes{pid="1",gpu="0"}', values: 2e10x90}
      - {series: 'gputrace_memory_held_bytes{pid="2",gpu="0"}', values: 1e9+1e9x30 3.1e10x60}
      - {series: 'gputrace_memory_in_use_bytes{pid="3",gpu="0"}', values: 1e9+1e6x90}
      - {series: 'gputrace_gpu_memory_bytes{pid="1",gpu="0"}', values: 8e10x90}
      - {series: 'gputrace_gpu_memory_bytes{pid="2",gpu="0"}', values: 8e10x90}
      - {series: 'gputrace_gpu_memory_bytes{pid="3",gpu="0"}', values: 8e10x90}
    alert_rule_test:
      - eval_time: 65m
        alertname: GpuMemoryGrowing
        exp_alerts:
          - exp_labels: {severity: warning, pid: "1", gpu: "0"}
            exp_annotations: {summary: "At this rate, process 1 fills GPU 0 within a day."}

  - name: a straggler, but not an even job or one with no collectives
    interval: 1m
    input_series:
      - {series: 'gputrace_communication_seconds_total{job="slow",pid="1",rank="1"}', values: 0+2x20}
      - {series: 'gputrace_communication_seconds_total{job="slow",pid="2",rank="0"}', values: 0+20x20}
      - {series: 'gputrace_communication_seconds_total{job="even",pid="3",rank="0"}', values: 0+30x20}
      - {series: 'gputrace_communication_seconds_total{job="even",pid="4",rank="1"}', values: 0+28x20}
      - {series: 'gputrace_communication_seconds_total{job="even",pid="5",rank=""}', values: 0+1x20}
      - {series: 'gputrace_communication_seconds_total{job="gloo",pid="6",rank="0"}', values: 0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: GpuRankStraggling
        exp_alerts:
          - exp_labels: {severity: warning, job: slow, pid: "1", rank: "1"}
            exp_annotations: {summary: The other ranks wait for rank 1.}
