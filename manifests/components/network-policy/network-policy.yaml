apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: csv-sync
  namespace: csv-sync
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: csv-sync
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              metrics: enabled
        - namespaceSelector:
            matchLabels:
              network.openshift.io/policy-group: monitoring
      ports:
        - port: metrics
  # The API server's address differs between clusters, so only its usual ports are named.
  egress:
    - ports:
        - port: 443
        - port: 6443
