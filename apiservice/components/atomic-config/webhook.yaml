apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kube-operations-config
  labels:
    app.kubernetes.io/name: kube-operations
  annotations:
    # Without this, AKS edits each namespaceSelector and then owns it, so the next server-side apply conflicts.
    admissions.enforcer/disabled: "true"
webhooks:
- name: config.kube-operations.dev
  # kube-apiserver shows no credentials to an ordinary webhook, so anyone could pose as it. Here it
  # calls itself, with its own credentials, and the APIService passes the review on authenticated.
  clientConfig:
    service:
      namespace: default
      name: kubernetes
      port: 443
      path: /apis/kube-operations.dev/v1/configreviews
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: NoneOnDryRun
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 25
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    operations: [CREATE, UPDATE]
  - apiGroups: [batch]
    apiVersions: [v1]
    resources: [jobs, cronjobs]
    operations: [CREATE, UPDATE]
  objectSelector:
    matchExpressions:
    - {key: kube-operations.dev/config, operator: Exists}
  # These writes go through even while the server is down.
  matchConditions:
  - name: not-opting-out
    expression: >-
      has(object.metadata.labels) && 'kube-operations.dev/config' in object.metadata.labels
  - name: not-being-deleted
    expression: >-
      oldObject == null || !has(oldObject.metadata.deletionTimestamp)
  - name: not-made-from-another
    expression: >-
      !(request.kind.kind in ['ReplicaSet', 'Job']) || !has(object.metadata.ownerReferences) ||
      !object.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)
