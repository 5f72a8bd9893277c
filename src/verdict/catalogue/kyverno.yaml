project: Kyverno
version: "cedf71ddb9"
sources:
- kyverno/kyverno/api/kyverno/v1/policy_status.go
- kyverno/kyverno/api/kyverno/v2/cleanup_policy_types.go
- kyverno/kyverno/api/kyverno/v2alpha1/global_context_entry_status.go
- kyverno/kyverno/pkg/controllers/policystatus/controller.go
- kyverno/kyverno/pkg/controllers/policystatus/dpol.go
- kyverno/kyverno/pkg/controllers/policystatus/gpol.go
- kyverno/kyverno/pkg/controllers/policystatus/vpol.go
rules:
# Their status only records when the schedule last fired.
- group: kyverno.io
  kinds: [CleanupPolicy, ClusterCleanupPolicy]
  onWrite: true
# Newer releases write no Ready, only the time at which an API call last worked.
- group: kyverno.io
  kinds: [GlobalContextEntry]
  awaitRefusal: true
  current: >-
    has(status.conditions) ? status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    : !has(spec.apiCall) || has(status.lastRefreshTime)
# The flag is nested, and is true already before the webhook is mentioned. Some policies need no webhook.
- group: policies.kyverno.io
  kinds: ["*ValidatingPolicy", "*MutatingPolicy", "*GeneratingPolicy"]
  current: >-
    status.?conditionStatus.?ready.orValue(false) && (
    status.conditionStatus.?conditions.orValue([]).exists(c, c.type == 'WebhookConfigured') ||
    status.?generated.orValue(false) || !spec.?evaluation.?admission.?enabled.orValue(true) ||
    spec.?evaluation.?mode.orValue('Kubernetes') != 'Kubernetes')
  quote: [status.conditionStatus.conditions.0.message, status.conditionStatus.conditions.1.message]
# It runs on a schedule, and only newer releases say whether it is ready.
- group: policies.kyverno.io
  kinds: ["*DeletingPolicy"]
  awaitRefusal: true
  current: status.?conditionStatus.?ready.orValue(true)
  quote: [status.conditionStatus.conditions.0.message]
---
- about: A policy that the webhook serves
  is: Succeeded
  object: {apiVersion: kyverno.io/v1, kind: ClusterPolicy,
    status: {conditions: [{type: Ready, status: "True", reason: Succeeded, message: Ready}]}}
- about: The reason is Failed while the webhook is merely not configured yet
  is: Running
  object: {apiVersion: kyverno.io/v1, kind: Policy,
    status: {conditions: [{type: Ready, status: "False", reason: Failed, message: Not ready yet}]}}
- about: A CEL policy that the webhook serves
  is: Succeeded
  object: {apiVersion: policies.kyverno.io/v1alpha1, kind: ValidatingPolicy,
    status: {conditionStatus: {ready: true,
      conditions: [{type: WebhookConfigured, status: "True"}, {type: RBACPermissionsGranted, status: "True"}]}}}
- about: Only its permissions have been checked
  is: Running
  object: {apiVersion: policies.kyverno.io/v1alpha1, kind: MutatingPolicy,
    status: {conditionStatus: {ready: true, conditions: [{type: RBACPermissionsGranted, status: "True"}]}}}
- about: A policy for background scans needs no webhook
  is: Succeeded
  object: {apiVersion: policies.kyverno.io/v1alpha1, kind: ImageValidatingPolicy,
    spec: {evaluation: {admission: {enabled: false}}},
    status: {conditionStatus: {ready: true, conditions: [{type: RBACPermissionsGranted, status: "True"}]}}}
- about: Kyverno may not read what the policy is to delete
  is: Running
  says: missing permissions
  object: {apiVersion: policies.kyverno.io/v1beta1, kind: DeletingPolicy,
    status: {conditionStatus: {ready: false,
      conditions: [{type: RBACPermissionsGranted, status: "False", message: missing permissions}]}}}
- about: A deleting policy whose schedule has not fired
  is: Succeeded
  object: {apiVersion: policies.kyverno.io/v1alpha1, kind: DeletingPolicy, spec: {schedule: 0 3 * * *}}
- about: A cleanup policy whose schedule has not fired
  is: Succeeded
  object: {apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy, spec: {schedule: 0 3 * * *}}
- about: An entry whose API call has worked
  is: Succeeded
  object: {apiVersion: kyverno.io/v2alpha1, kind: GlobalContextEntry, spec: {apiCall: {urlPath: /version}},
    status: {lastRefreshTime: "2026-01-05T10:00:00Z"}}
# The conditions name no generation, and the status is written only if it differs (controller.go, vpol.go).
- about: A new expression leaves the status as it is
  object: &policy
    apiVersion: policies.kyverno.io/v1alpha1
    kind: ValidatingPolicy
    spec: {validations: [{expression: has(object.metadata.labels)}],
      matchConstraints: {resourceRules: [{resources: [services]}]}}
    status: {conditionStatus: {ready: true,
      conditions: [{type: WebhookConfigured, status: "True"}, {type: RBACPermissionsGranted, status: "True"}]}}
  write: {spec: {validations: [{expression: has(object.metadata.annotations)}]}}
  steps: []
  is: Succeeded
  evidence: Unconfirmed
# The controller asks whether it may get, list and watch each resource, and then writes the status (controller.go).
- about: A policy is widened to a resource that Kyverno may not read
  object: *policy
  write: {spec: {matchConstraints: {resourceRules: [{resources: [services, secrets]}]}}}
  steps:
  - at: 8
    status: {conditionStatus: {ready: false, conditions: [{type: WebhookConfigured, status: "True"},
      {type: RBACPermissionsGranted, status: "False", message: missing permissions}]}}
  is: Running
  says: missing permissions
