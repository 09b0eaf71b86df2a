# A second replica keeps the activators connected while the first is replaced.
# Applied alone, this makes the disruption budget. As a component it also sets the replicas.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - disruption-budget.yaml
patches:
  - target: { kind: Deployment, name: autoscaler }
    patch: |
      - op: add
        path: /spec/replicas
        value: 2
