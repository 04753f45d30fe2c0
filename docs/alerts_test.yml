# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: an exporter that stops answering, beside a target that is none
    interval: 1m
    input_series:
      - {series: 'up{job="gpus", instance="a:9464"}', values: 1x9 0x20}
      - {series: 'rocspm_gpu_healthy{job="gpus", instance="a:9464", gpu="0"}', values: 1x9 stale}
      - {series: 'up{job="gpus", instance="b:9100"}', values: 1x9 0x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: RocspmExporterDown}
      - eval_time: 25m
        alertname: RocspmExporterDown
        exp_alerts:
          - exp_labels: {severity: warning, job: gpus, instance: "a:9464"}
            exp_annotations: {summary: "rocspm at a:9464 does not answer."}

  - name: a GPU that keeps failing, and one that failed once
    interval: 1m
    input_series:
      - {series: 'rocspm_gpu_health{hostname="a", gpu="0", state="failed"}', values: 0x4 1 1 1 0 1 1 0x9}
      - {series: 'rocspm_gpu_health{hostname="a", gpu="1", state="failed"}', values: 0x8 1 0x9}
    alert_rule_test:
      - eval_time: 10m
        alertname: RocspmGPUFailed
        exp_alerts:
          - exp_labels: {severity: critical, hostname: a, gpu: "0", state: failed}
            exp_annotations: {summary: "GPU 0 of a cannot be sampled. See /healthz and dmesg."}
      - {eval_time: 18m, alertname: RocspmGPUFailed}

  - name: faults alert, and warnings do not
    interval: 1m
    input_series:
      - {series: 'rocspm_finding{hostname="a", gpu="0", code="counting_off", kind="fault"}', values: 1x9}
      - {series: 'rocspm_finding{hostname="a", gpu="1", code="device_failed", kind="fault"}', values: 1x9}
      - {series: 'rocspm_finding{hostname="a", code="disk_low", kind="fault"}', values: 1x9}
      - {series: 'rocspm_finding{hostname="a", code="plan", kind="warning"}', values: 1x9}
    alert_rule_test:
      - eval_time: 8m
        alertname: RocspmFiguresInDoubt
        exp_alerts:
          - exp_labels: {severity: warning, hostname: a, gpu: "0", code: counting_off, kind: fault}
            exp_annotations: {summary: "GPU 0 of a has the finding counting_off. See /healthz."}
      - eval_time: 8m
        alertname: RocspmRecorderFault
        exp_alerts:
          - exp_labels: {severity: warning, hostname: a, code: disk_low, kind: fault}
            exp_annotations: {summary: "rocspm on a has the finding disk_low. See /healthz."}

  - name: a GPU that is lent
    interval: 1m
    input_series:
      - {series: 'rocspm_gpu_health{hostname="a", gpu="0", state="lent"}', values: 1x730}
      - {series: 'rocspm_gpu_health{hostname="a", gpu="1", state="lent"}', values: 0x730}
    alert_rule_test:
      - {eval_time: 1h, alertname: RocspmGPULentForLong}
      - eval_time: 725m
        alertname: RocspmGPULentForLong
        exp_alerts:
          - exp_labels: {severity: info, hostname: a, gpu: "0", state: lent}
            exp_annotations: {summary: "GPU 0 of a has been left to another rocspm for 12 hours."}

  - name: a kernel that does not end
    interval: 1m
    input_series:
      - {series: 'rocspm_kernel_running_seconds{hostname="a", gpu="0", kernel="all_reduce"}', values: 0+60x9}
    alert_rule_test:
      - {eval_time: 4m, alertname: RocspmKernelHung}
      - eval_time: 7m
        alertname: RocspmKernelHung
        exp_alerts:
          - exp_labels: {severity: critical, hostname: a, gpu: "0", kernel: all_reduce}
            exp_annotations: {summary: "all_reduce has been running on a for over 5 minutes."}

  - name: GPU 0 spins, GPU 1 streams memory, and GPU 2 multiplies matrices from its cache
    interval: 1m
    input_series:
      - {series: 'rocspm_sampled_seconds_total{hostname="a", gpu="0"}', values: 0+60x20}
      - {series: 'rocspm_busy_seconds_total{hostname="a", gpu="0"}', values: 0+60x20}
      - {series: 'rocspm_read_bytes_total{hostname="a", gpu="0"}', values: 0+6e9x20}
      - {series: 'rocspm_write_bytes_total{hostname="a", gpu="0"}', values: 0x20}
      - {series: 'rocspm_hardware_bandwidth_bytes_per_second{hostname="a", gpu="0"}', values: 5e12x20}
      - {series: 'rocspm_sampled_seconds_total{hostname="a", gpu="1"}', values: 0+60x20}
      - {series: 'rocspm_busy_seconds_total{hostname="a", gpu="1"}', values: 0+60x20}
      - {series: 'rocspm_read_bytes_total{hostname="a", gpu="1"}', values: 0+1e14x20}
      - {series: 'rocspm_write_bytes_total{hostname="a", gpu="1"}', values: 0x20}
      - {series: 'rocspm_hardware_bandwidth_bytes_per_second{hostname="a", gpu="1"}', values: 5e12x20}
      - {series: 'rocspm_sampled_seconds_total{hostname="a", gpu="2"}', values: 0+60x20}
      - {series: 'rocspm_busy_seconds_total{hostname="a", gpu="2"}', values: 0+60x20}
      - {series: 'rocspm_read_bytes_total{hostname="a", gpu="2"}', values: 0x20}
      - {series: 'rocspm_write_bytes_total{hostname="a", gpu="2"}', values: 0x20}
      - {series: 'rocspm_hardware_bandwidth_bytes_per_second{hostname="a", gpu="2"}', values: 5e12x20}
      - {series: 'rocspm_matrix_busy_seconds_total{hostname="a", gpu="2"}', values: 0+40x20}
    alert_rule_test:
      - eval_time: 18m
        alertname: RocspmGPUSpinning
        exp_alerts:
          - exp_labels: {severity: warning, hostname: a, gpu: "0"}
            exp_annotations: {summary: "GPU 0 of a is busy, but does almost nothing. A job may hang."}

  - name: GPU 0 is held down by heat, and GPU 1 only by its power cap
    interval: 1m
    input_series:
      - {series: 'rocspm_thermal_throttled_seconds_total{hostname="a", gpu="0"}', values: 0+20x20}
      - {series: 'rocspm_thermal_throttled_seconds_total{hostname="a", gpu="1"}', values: 0x20}
      - {series: 'rocspm_power_throttled_seconds_total{hostname="a", gpu="1"}', values: 0+60x20}
    alert_rule_test:
      - eval_time: 18m
        alertname: RocspmGPUOverheating
        exp_alerts:
          - exp_labels: {severity: warning, hostname: a, gpu: "0"}
            exp_annotations: {summary: "Heat is slowing GPU 0 of a down. Check its cooling."}
