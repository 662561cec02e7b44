apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: csv-sync-dashboard
    namespace: csv-sync
    files: [csv-sync.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      # What Grafana's sidecar looks for.
      labels:
        grafana_dashboard: '1'
