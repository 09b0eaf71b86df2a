# List this under `components` in the kustomization that holds Knative's manifests. Without one, give
# patch.yaml to `kubectl patch`. See docs/install.md.
# There is no whole Deployment here, since applying one would wipe your own changes to Knative's.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: patch.yaml
