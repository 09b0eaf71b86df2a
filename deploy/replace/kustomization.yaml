# Turns the Deployment `autoscaler` of a YAML install into tidegate. See docs/install.md.
# Apply it server-side, which keeps your own additions to that Deployment.
# Never `kubectl delete` it: a cluster without an autoscaler stops serving traffic.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
