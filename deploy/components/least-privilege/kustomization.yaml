# Knative's `controller` account may read every Secret. This one has only what tidegate uses.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: { kind: Deployment, name: autoscaler }
    patch: |
      - op: replace
        path: /spec/template/spec/serviceAccountName
        value: tidegate
