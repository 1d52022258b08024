configMapGenerator:
  - name: alerts
    literals: [latency=500ms]
