# The `job` label is the Service's name: `autoscaler`, or `tidegate-shadow`.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tidegate
spec:
  selector:
    matchExpressions:
      - { key: app, operator: In, values: [autoscaler, tidegate-shadow] }
  endpoints:
    - port: http-metrics
      interval: 15s
