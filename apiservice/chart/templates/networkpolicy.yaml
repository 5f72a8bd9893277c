{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: operations-apiserver
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: kube-operations
  ingress:
  - ports:
    - {protocol: TCP, port: {{ int .Values.port }}}
    {{- with .Values.networkPolicy.from }}
    from: {{ toJson . }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  policyTypes: [Ingress, Egress]
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
{{- end }}
