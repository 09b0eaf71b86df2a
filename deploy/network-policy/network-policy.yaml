# Port 8080 has no authentication, and whoever reaches it can report load for any revision.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tidegate
  namespace: knative-serving
spec:
  podSelector:
    matchLabels:
      app: autoscaler
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8080
      from:
        - podSelector:
            matchExpressions:
              - { key: app, operator: In, values: [activator, autoscaler] }
    # A policy closes whatever it does not list. Leave the metrics and any sidecar's ports open.
    - ports:
        - { port: 1, endPort: 8079 }
        - { port: 8081, endPort: 65535 }
