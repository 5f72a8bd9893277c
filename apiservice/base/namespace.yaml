# Whoever can write in this namespace can act as anyone. Keep it to cluster administrators.
apiVersion: v1
kind: Namespace
metadata:
  name: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
    pod-security.kubernetes.io/enforce: restricted
---
# GKE admits a system priority class outside kube-system only where a quota covers it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: critical-pods
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [system-cluster-critical]
