apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidegate
  namespace: knative-serving
spec:
  # Unlike minAvailable, this cannot block a node drain if you go back to one replica.
  maxUnavailable: 1
  selector:
    matchLabels:
      app: autoscaler
