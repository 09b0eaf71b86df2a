# A second replica, which keeps the activators connected while the first is replaced.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - disruption-budget.yaml
replicas:
  - { name: autoscaler, count: 2 }
