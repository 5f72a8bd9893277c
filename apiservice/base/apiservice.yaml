apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  group: kube-operations.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 100
  # The server sets caBundle. Naming the field here would wipe it at the next apply.
  service:
    name: operations-apiserver
    namespace: kube-operations
    port: 443
