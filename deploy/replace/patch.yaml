apiVersion: apps/v1
kind: Deployment
metadata:
  name: autoscaler
  namespace: knative-serving
spec:
  template:
    spec:
      containers:
        - name: autoscaler
          # A placeholder: no image is published, so build and name your own.
          image: registry.example/tidegate
          # The old pod stays until this one has read the cluster, so a right to read that is
          # missing stops the rollout and not the scaling. The stock image answers both paths too.
          readinessProbe:
            httpGet: { path: /readyz, port: 8080 }
          livenessProbe:
            httpGet: { path: /healthz, port: 8080 }
