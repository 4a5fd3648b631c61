# The one key that applications get. kustomization.yaml fills it in from secret.env.
apiVersion: v1
kind: Secret
metadata:
  name: trustmesh-application
data:
  TRUSTMESH_WRITE_KEY: ""
