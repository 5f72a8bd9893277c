# Refuses direct writes in a namespace with the label kube-operations.dev/require-operation=true.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: require-operation.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: ["*", "*/scale", pods/ephemeralcontainers, pods/resize]
      scope: Namespaced
    excludeResourceRules:
    - apiGroups: ["", events.k8s.io, coordination.k8s.io, authorization.k8s.io]
      apiVersions: ["*"]
      operations: ["*"]
      resources: [events, leases, localsubjectaccessreviews]
  variables:
  - name: extras
    expression: "has(request.userInfo.extra) ? request.userInfo.extra.map(key, key) : []"
  - name: user
    expression: request.userInfo.username
  - name: isAccount
    expression: variables.user.startsWith('system:serviceaccount:')
  # A controller is a part of Kubernetes, a ServiceAccount that may write the kind in every namespace, or a user that
  # the namespace names. The group system:masters could remove this policy anyway.
  - name: isController
    expression: >-
      !variables.isAccount && variables.user.matches('^(system|eks):')
      || variables.user.matches('^system:serviceaccount:(kube-system|kube-operations):')
      || 'system:masters' in request.userInfo.groups
      || variables.user in namespaceObject.metadata.?annotations[?'kube-operations.dev/controllers'].orValue('').split(',').map(it, it.trim())
      || variables.isAccount && (request.operation == 'UPDATE' ? ['update', 'patch'] : [request.operation.lowerAscii()]).exists(verb,
        authorizer.group(request.resource.group).resource(request.resource.resource)
          .subresource(has(request.subResource) ? request.subResource : '').check(verb).allowed())
  validations:
  - expression: >-
      'kube-operations.dev/operation' in variables.extras || request.dryRun || variables.isController
    reason: Forbidden
    message: this namespace takes changes only through kubectl op; a controller can be named in its annotation kube-operations.dev/controllers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: require-operation.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  policyName: require-operation.kube-operations.dev
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        kube-operations.dev/require-operation: "true"
---
# Refuses every change but a way back in a namespace with the label kube-operations.dev/freeze=true.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: freeze.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: ["*", "*/scale", pods/ephemeralcontainers, pods/resize]
      scope: Namespaced
    excludeResourceRules:
    - apiGroups: ["", events.k8s.io, coordination.k8s.io, authorization.k8s.io]
      apiVersions: ["*"]
      operations: ["*"]
      resources: [events, leases, localsubjectaccessreviews]
  variables:
  - name: extras
    expression: "has(request.userInfo.extra) ? request.userInfo.extra.map(key, key) : []"
  - name: user
    expression: request.userInfo.username
  - name: isAccount
    expression: variables.user.startsWith('system:serviceaccount:')
  # A controller is a part of Kubernetes, a ServiceAccount that may write the kind in every namespace, or a user that
  # the namespace names. The group system:masters could remove this policy anyway.
  - name: isController
    expression: >-
      !variables.isAccount && variables.user.matches('^(system|eks):')
      || variables.user.matches('^system:serviceaccount:(kube-system|kube-operations):')
      || 'system:masters' in request.userInfo.groups
      || variables.user in namespaceObject.metadata.?annotations[?'kube-operations.dev/controllers'].orValue('').split(',').map(it, it.trim())
      || variables.isAccount && (request.operation == 'UPDATE' ? ['update', 'patch'] : [request.operation.lowerAscii()]).exists(verb,
        authorizer.group(request.resource.group).resource(request.resource.resource)
          .subresource(has(request.subResource) ? request.subResource : '').check(verb).allowed())
  validations:
  - expression: >-
      'kube-operations.dev/rollback' in variables.extras
      || !('kube-operations.dev/operation' in variables.extras) && (request.dryRun || variables.isController)
    reason: Forbidden
    message: this namespace is frozen, and takes only kubectl op rollback
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: freeze.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  policyName: freeze.kube-operations.dev
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        kube-operations.dev/freeze: "true"
