apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: csv-sync
labels:
  - pairs:
      app.kubernetes.io/name: csv-sync
    includeSelectors: true
resources:
  - namespace.yaml
  - crd.yaml
  - rbac.yaml
  - auditor.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
