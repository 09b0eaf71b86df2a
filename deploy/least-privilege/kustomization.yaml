# Knative's `controller` account may read every Secret. This one has only what tidegate uses.
# Applied alone, this makes the account and its roles. As a component it also sets the Deployment's.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: { kind: Deployment, name: autoscaler }
    patch: |
      - op: add
        path: /spec/template/spec/serviceAccountName
        value: tidegate
