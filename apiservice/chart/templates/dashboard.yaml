{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: kube-operations-dashboard
  namespace: {{ quote .Values.dashboard.namespace }}
  labels: {{ merge (dict "app.kubernetes.io/name" "kube-operations") .Values.dashboard.labels | toJson }}
data:
  kube-operations.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
