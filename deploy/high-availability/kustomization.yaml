# Two replicas with a disruption budget. Apply it like ../replace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../replace
components:
  - ../components/high-availability
