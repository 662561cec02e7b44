apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      name: csv-sync
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --protected-namespaces=openshift
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: csv-sync
        namespace: csv-sync
      spec:
        template:
          metadata:
            annotations:
              openshift.io/required-scc: restricted-v2
