# Learns who makes a write in an observed namespace: see docs/observing.md. It never refuses one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kube-operations-observe
  labels:
    app.kubernetes.io/name: kube-operations
webhooks:
- name: observe.kube-operations.dev
  # kube-apiserver calls itself, and the APIService passes the review on authenticated.
  clientConfig:
    service:
      namespace: default
      name: kubernetes
      port: 443
      path: /apis/kube-operations.dev/v1/writereviews
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 2
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [deployments, statefulsets, daemonsets]
    operations: [CREATE, UPDATE]
  - apiGroups: [batch]
    apiVersions: [v1]
    resources: [jobs]
    operations: [CREATE, UPDATE]
  namespaceSelector:
    matchLabels:
      kube-operations.dev/observe: "true"
