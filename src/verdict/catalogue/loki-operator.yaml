project: Loki Operator
version: "00b6549669"
sources:
- grafana/loki/operator/internal/controller/loki/alertingrule_controller.go
- grafana/loki/operator/internal/controller/loki/internal/management/state/state.go
- grafana/loki/operator/internal/controller/loki/recordingrule_controller.go
- grafana/loki/operator/internal/controller/loki/rulerconfig_controller.go
- grafana/loki/operator/internal/status/conditions.go
- grafana/loki/operator/internal/status/lokistack.go
- grafana/loki/operator/internal/status/status.go
rules:
# Their controllers only annotate the stacks.
- group: loki.grafana.com
  kinds: [AlertingRule, RecordingRule, RulerConfig]
  onWrite: true
# The controller does not act on a stack that is unmanaged, and leaves its status as it is.
- group: loki.grafana.com
  kinds: [LokiStack]
  inProgress: spec.?managementState.orValue('Managed') != 'Managed'
  quote: [spec.managementState]
deletion:
# The logs that are not yet in object storage are in its claims.
- group: loki.grafana.com
  kinds: [LokiStack]
  holdsData: true
# A rule is only its spec.
- group: loki.grafana.com
  kinds: [AlertingRule, RecordingRule, RulerConfig]
  holdsData: false
---
- about: A stack whose pods are ready, with a warning
  is: Succeeded
  object: {apiVersion: loki.grafana.com/v1, kind: LokiStack, spec: {managementState: Managed},
    status: {components: {distributor: {Ready: [d-0]}, ingester: {Pending: [], Ready: [i-0]}, querier: {Ready: [q-0]}},
      conditions: [{type: Warning, status: "True", reason: StorageNeedsSchemaUpdate},
        {type: Ready, status: "True", reason: ReadyComponents},
        {type: Pending, status: "False", reason: PendingComponents}]}}
# Ready means that no pod is pending or has failed, which also holds before there are any. A stack controls its
# workloads.
- about: A new stack is Ready before it has pods
  object: {apiVersion: loki.grafana.com/v1, kind: LokiStack, spec: {managementState: Managed}}
  steps:
  - {at: 1, owns: {Deployment/distributor: rolling, StatefulSet/ingester: rolling}}
  - {at: 2, status: {components: {distributor: {Ready: []}}, conditions: [{type: Ready, status: "True"}]}}
  - {at: 10, owns: {Deployment/distributor: ready, StatefulSet/ingester: Unschedulable}}
  is: Running
  says: Unschedulable
- about: A failed pod may be replaced
  is: Running
  says: FailedComponents
  object: {apiVersion: loki.grafana.com/v1, kind: LokiStack,
    status: {conditions: [{type: Failed, status: "True", reason: FailedComponents}, {type: Ready, status: "False"}]}}
- about: A change to an unmanaged stack is not acted on
  is: Running
  says: Unmanaged
  object: {apiVersion: loki.grafana.com/v1, kind: LokiStack, spec: {managementState: Unmanaged},
    status: {components: {distributor: {Ready: [d-0]}, ingester: {Ready: [i-0]}, querier: {Ready: [q-0]}},
      conditions: [{type: Ready, status: "True"}]}}
- about: A rule gets no status
  is: Succeeded
  object: {apiVersion: loki.grafana.com/v1, kind: AlertingRule, spec: {tenantID: application}}
