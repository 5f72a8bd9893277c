apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-operations:atomic-config
  labels:
    app.kubernetes.io/name: kube-operations
rules:
# To make, claim and collect copies.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [create, patch, delete]
# To follow a source, in an Operation of the server's own.
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets]
  verbs: [patch]
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-operations:atomic-config
  labels:
    app.kubernetes.io/name: kube-operations
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-operations:atomic-config
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
