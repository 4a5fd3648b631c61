# kubectl apply -k deploy/kubernetes; docs/deployment.md has the two steps before that.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [nodes.yaml, bootstrap.yaml, application.yaml]
images:
  - name: trustmesh
    newName: trustmesh  # where you pushed it
    newTag: 0.1.0
configMapGenerator:
  - name: trustmesh
    literals:
      - TRUSTMESH_CLUSTER=trustmesh
      # Named pods, not the Service: through that a node might only ever reach itself.
      - TRUSTMESH_JOIN=trustmesh-node-0.trustmesh-node:8080,trustmesh-node-1.trustmesh-node:8080,trustmesh-node-2.trustmesh-node:8080
secretGenerator:
  - name: trustmesh
    envs: [secret.env]  # make-secret.sh writes the cluster's secret and the three keys there.
replacements:
  - source: {kind: Secret, name: trustmesh, fieldPath: data.TRUSTMESH_WRITE_KEY}
    targets:
      - select: {kind: Secret, name: trustmesh-application}
        fieldPaths: [data.TRUSTMESH_WRITE_KEY]
