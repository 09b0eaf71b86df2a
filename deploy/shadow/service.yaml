apiVersion: v1
kind: Service
metadata:
  name: tidegate-shadow
  namespace: knative-serving
  labels:
    app: tidegate-shadow
spec:
  selector:
    app: tidegate-shadow
  ports:
    - { name: http-metrics, port: 9090 }
