# A merge patch for the KnativeServing of an Operator install. See docs/install.md.
# It is no whole resource, since applying one would wipe the rest of your spec.
spec:
  registry:
    override:
      # The key is the container's name. The value is a placeholder for your own image.
      autoscaler: registry.example/tidegate
