# Alert rules for rocspm's exporter. Name this file under rule_files in prometheus.yml.
groups:
  - name: rocspm
    rules:
      - alert: RocspmExporterDown
        # This finds the exporters by their series, whatever their job is called.
        expr: up == 0 and on (job, instance) max_over_time(rocspm_gpu_healthy[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "rocspm at {{ $labels.instance }} does not answer."

      - alert: RocspmGPUFailed
        # A GPU that keeps failing works for a moment at each try.
        expr: avg_over_time(rocspm_gpu_health{state="failed"}[5m]) > 0.5
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.hostname }} cannot be sampled. See /healthz and dmesg."

      - alert: RocspmFiguresInDoubt
        expr: rocspm_finding{kind="fault", gpu!="", code!="device_failed"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.hostname }} has the finding {{ $labels.code }}. See /healthz."

      - alert: RocspmRecorderFault
        expr: rocspm_finding{kind="fault", gpu=""}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "rocspm on {{ $labels.hostname }} has the finding {{ $labels.code }}. See /healthz."

      - alert: RocspmGPULentForLong
        expr: rocspm_gpu_health{state="lent"} == 1
        for: 12h
        labels: {severity: info}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.hostname }} has been left to another rocspm for 12 hours."

      - alert: RocspmKernelHung
        expr: rocspm_kernel_running_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kernel }} has been running on {{ $labels.hostname }} for over 5 minutes."

      - alert: RocspmGPUSpinning
        # This needs no traced kernels. A collective that waits for a lost rank keeps the GPU busy, and moves no data.
        expr: >
          rate(rocspm_busy_seconds_total[5m]) / rate(rocspm_sampled_seconds_total[5m]) > 0.99
          and (rate(rocspm_read_bytes_total[5m]) + rate(rocspm_write_bytes_total[5m]))
            / rate(rocspm_sampled_seconds_total[5m]) < 0.001 * rocspm_hardware_bandwidth_bytes_per_second
          unless rate(rocspm_matrix_busy_seconds_total[5m]) / rate(rocspm_sampled_seconds_total[5m]) > 0.01
          unless rate(rocspm_vector_busy_seconds_total[5m]) / rate(rocspm_sampled_seconds_total[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.hostname }} is busy, but does almost nothing. A job may hang."

      - alert: RocspmGPUOverheating
        # The power cap holds most large kernels down, and so is no cause for an alert. Heat should not.
        expr: rate(rocspm_thermal_throttled_seconds_total[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Heat is slowing GPU {{ $labels.gpu }} of {{ $labels.hostname }} down. Check its cooling."
