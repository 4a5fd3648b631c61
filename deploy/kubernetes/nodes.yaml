apiVersion: v1
kind: Service
metadata:
  name: trustmesh-node
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # a node is ready only after it has joined
  selector: {app.kubernetes.io/name: trustmesh, app.kubernetes.io/component: node}
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: trustmesh-node
spec:
  serviceName: trustmesh-node
  replicas: 3
  podManagementPolicy: Parallel  # after a full stop, a node may need the others to get ready
  minReadySeconds: 10
  selector:
    matchLabels: &labels {app.kubernetes.io/name: trustmesh, app.kubernetes.io/component: node}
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
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: node
          image: trustmesh
          # Only three empty nodes together found a cluster, so one that lost its volume waits.
          command: [trustmesh-node, --data, /data/node, --expect, "3"]
          env:
            - name: TRUSTMESH_ZONE  # a partition's copies go to different hosts
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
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
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trustmesh-node
spec:
  maxUnavailable: 1  # a write needs two of a partition's three holders
  selector:
    matchLabels: {app.kubernetes.io/name: trustmesh, app.kubernetes.io/component: node}
