{{- /* What the values change in the Deployment's spec, and in its one container. */}}
{{- define "kube-operations.deployment" -}}
spec:
  replicas: {{ int .Values.replicas }}
  {{- if .Values.hostNetwork }}
  # A node has the port only once, so there may be no room for a further pod.
  strategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  {{- end }}
  template:
    {{- with .Values.podAnnotations }}
    metadata:
      annotations: {{ toJson . }}
    {{- end }}
    spec:
      nodeSelector: {{ .Values.nodeSelector | default dict | toJson }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.certificateSecret }}
      volumes:
      - name: certificate
        secret: {secretName: {{ quote . }}}
      {{- end }}
container:
  image: {{ .Values.image | default (index .Chart.Annotations "kube-operations.dev/image") | quote }}
  ports:
  - {name: https, containerPort: {{ int .Values.port }}}
  resources: {{ .Values.resources | default dict | toJson }}
  {{- if .Values.certificateSecret }}
  volumeMounts:
  - {name: certificate, mountPath: /tls, readOnly: true}
  {{- end }}
  args:
  - --secure-port={{ int .Values.port }}
  {{- if .hasAtomicConfig }}
  - --atomic-config
  {{- end }}
  {{- with .Values.namespaces }}
  - --namespaces={{ uniq . | sortAlpha | join "," }}
  {{- if $.Values.trackOnly }}
  - --track-only
  {{- end }}
  {{- end }}
  {{- range .Values.allowUsers | uniq | sortAlpha }}
  - {{ print "--allow-user=" . | quote }}
  {{- end }}
  {{- range .Values.allowGroups | uniq | sortAlpha }}
  - {{ print "--allow-group=" . | quote }}
  {{- end }}
  {{- with .Values.archiveSecret }}
  - --archive-secret={{ . }}
  {{- end }}
  {{- with .Values.clusterName }}
  - --cluster-name={{ . }}
  {{- end }}
  {{- with .Values.archiveRetentionDays }}
  - --archive-retention-days={{ int . }}
  {{- end }}
  {{- if .Values.certificateSecret }}
  - --tls-cert-file=/tls/tls.crt
  - --tls-private-key-file=/tls/tls.key
  - --tls-ca-file=/tls/ca.crt
  {{- end }}
  {{- range .Values.extraArgs }}
  - {{ quote . }}
  {{- end }}
{{- end }}
