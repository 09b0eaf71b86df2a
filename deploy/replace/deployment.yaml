apiVersion: apps/v1
kind: Deployment
metadata:
  name: autoscaler
  namespace: knative-serving
spec:
  # A selector cannot change, and Knative's Service `autoscaler` uses the same one.
  selector:
    matchLabels:
      app: autoscaler
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: autoscaler
    spec:
      serviceAccountName: controller
      containers:
        - name: autoscaler
          # A placeholder: no image is published, so build and name your own.
          image: registry.example/tidegate
          ports:
            - { name: websocket, containerPort: 8080 }
            - { name: metrics, containerPort: 9090 }
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: SYSTEM_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
          resources:
            requests: { cpu: 100m, memory: 100Mi }
            limits: { cpu: 1000m, memory: 1000Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          # The old pod stays until this one has read the cluster, so a missing right stops the
          # rollout and not the scaling.
          readinessProbe:
            httpGet: { path: /readyz, port: 8080 }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: 8080 }
            failureThreshold: 6
