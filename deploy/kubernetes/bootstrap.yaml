apiVersion: v1
kind: Service
metadata:
  name: trustmesh
spec:
  selector: {app.kubernetes.io/name: trustmesh, app.kubernetes.io/component: bootstrap}
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trustmesh-bootstrap
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app.kubernetes.io/name: trustmesh, app.kubernetes.io/component: bootstrap}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set TRUSTMESH_* variables
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: bootstrap
          image: trustmesh
          command: [trustmesh-bootstrap]
          envFrom:
            - configMapRef: {name: trustmesh}
            - secretRef: {name: trustmesh}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /health/ready: when some users are out of reach, the rest must still be served.
          readinessProbe:
            httpGet: {path: /health/live, port: http}
            initialDelaySeconds: 5
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
