{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: operations-apiserver
  namespace: kube-operations
  labels: {{ merge (dict "app.kubernetes.io/name" "kube-operations") .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-operations
  endpoints:
  - port: https
    scheme: https
    authorization:
      credentials: {name: metrics-reader, key: token}
    tlsConfig:
      serverName: operations-apiserver.kube-operations.svc
      ca:
        secret: {name: {{ .Values.certificateSecret | default "operations-apiserver-tls" | quote }}, key: ca.crt}
---
# An account that may read metrics and no more, so that the server never sees Prometheus's own token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: metrics-reader
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: metrics-reader
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
  annotations:
    kubernetes.io/service-account.name: metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-operations:metrics-reader
  labels:
    app.kubernetes.io/name: kube-operations
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-operations:metrics-reader
  labels:
    app.kubernetes.io/name: kube-operations
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-operations:metrics-reader
subjects:
- kind: ServiceAccount
  name: metrics-reader
  namespace: kube-operations
{{- end }}
