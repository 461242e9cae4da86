rule_files: [../../../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'roce_pcap_findings{instance="sick", id="pfc-storm", severity="critical"}', values: 1x70}
      - {series: 'roce_pcap_findings{instance="sick", id="packet-loss", severity="warning"}', values: 2x70}
      - {series: 'roce_pcap_verdict{instance="blind", level="inconclusive"}', values: 1x70}
      - {series: 'roce_pcap_capture_start_time_seconds{instance="old"}', values: 0x70}
      - {series: 'roce_pcap_capture_duration_seconds{instance="old"}', values: 10x70}
      # Near misses.
      - {series: 'roce_pcap_findings{instance="well", id="capture-loss", severity="info"}', values: 1x70}
      - {series: 'roce_pcap_verdict{instance="well", level="inconclusive"}', values: 0x70}
      - {series: 'roce_pcap_capture_start_time_seconds{instance="well"}', values: 0x70}
      - {series: 'roce_pcap_capture_duration_seconds{instance="well"}', values: 0+60x70}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="RoCECriticalFault", instance="sick"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="RoCECriticalFault", instance="sick"}', value: 1}
          - {labels: '{alertname="RoCEFault", instance="sick"}', value: 1}
          - {labels: '{alertname="RoCECaptureBlind", instance="blind"}', value: 1}
          - {labels: '{alertname="RoCEReportStale", instance="old"}', value: 1}
