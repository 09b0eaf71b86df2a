# One replica under a role of its own. Apply it like ../replace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../replace
components:
  - ../components/least-privilege
