# Alert rules for roce-pcap's metrics, from the textfile collector or from `watch --listen`.
groups:
  - name: roce-pcap
    rules:
      - alert: RoCECriticalFault
        expr: roce_pcap_findings{severity="critical"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.id }} on {{ $labels.instance }}"
          description: "Run: roce-pcap explain {{ $labels.id }}"

      - alert: RoCEFault
        expr: roce_pcap_findings{severity="warning"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.id }} on {{ $labels.instance }}"
          description: "Run: roce-pcap explain {{ $labels.id }}"

      - alert: RoCECaptureBlind
        expr: roce_pcap_verdict{level="inconclusive"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The capture on {{ $labels.instance }} could not show a fault"
          description: "Silence from it is no all-clear. The text report says what was left out."

      - alert: RoCEReportStale
        expr: time() - (roce_pcap_capture_start_time_seconds + roce_pcap_capture_duration_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "The last frame analysed on {{ $labels.instance }} is over an hour old"
          description: "The job that writes the report has stopped, or the mirror has gone silent."
