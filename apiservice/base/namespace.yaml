# Whoever can write in this namespace can act as anyone. Keep it to cluster administrators.
apiVersion: v1
kind: Namespace
metadata:
  name: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
    pod-security.kubernetes.io/enforce: restricted
