apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: csv-sync
  namespace: csv-sync
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: csv-sync
  endpoints:
    - port: metrics
      interval: 30s
