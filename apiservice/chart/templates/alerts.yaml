{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: kube-operations
  namespace: kube-operations
  labels: {{ merge (dict "app.kubernetes.io/name" "kube-operations") .Values.alerts.labels | toJson }}
spec:
  {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
