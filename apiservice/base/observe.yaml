# Learns who makes a write in an observed namespace: see docs/observing.md. It never refuses one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kube-operations-observe
  labels:
    app.kubernetes.io/name: kube-operations
  annotations:
    # Without this, AKS edits each namespaceSelector and then owns it, so the next server-side apply conflicts.
    admissions.enforcer/disabled: "true"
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
- name: observe-all.kube-operations.dev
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
    resources: [deployments, deployments/scale, statefulsets, statefulsets/scale, daemonsets]
    operations: [CREATE, UPDATE, DELETE]
  - apiGroups: [batch]
    apiVersions: [v1]
    resources: [jobs, cronjobs]
    operations: [CREATE, UPDATE, DELETE]
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [services, configmaps]
    operations: [CREATE, UPDATE, DELETE]
  - apiGroups: [networking.k8s.io]
    apiVersions: [v1]
    resources: [ingresses]
    operations: [CREATE, UPDATE, DELETE]
  namespaceSelector:
    matchLabels:
      kube-operations.dev/observe: all
