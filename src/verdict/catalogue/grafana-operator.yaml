project: Grafana Operator
version: "60d3ebd2b2"
sources:
- grafana/grafana-operator/api/v1beta1/grafananotificationpolicyroute_types.go
- grafana/grafana-operator/controllers/controller_shared.go
- grafana/grafana-operator/controllers/dashboard_controller.go
- grafana/grafana-operator/controllers/folder_controller.go
- grafana/grafana-operator/controllers/grafana_controller.go
- grafana/grafana-operator/controllers/reconcilers/grafana/complete_reconciler.go
- grafana/grafana-operator/controllers/reconcilers/grafana/deployment_reconciler.go
rules:
# A route is merged into a policy, and it is the policy that is reported as synchronized.
- group: grafana.integreatly.org
  kinds: [GrafanaNotificationPolicyRoute]
  onWrite: true
# The condition Suspended is there only once the operator has seen the suspension.
- group: grafana.integreatly.org
  kinds: [Grafana]
  suspended: &suspended status.?conditions.orValue([]).exists(c, c.type == 'Suspended' && c.status == 'True')
# A condition names the generation only after every instance has answered (controller_shared.go).
- group: grafana.integreatly.org
  kinds: [GrafanaDashboard, GrafanaDatasource, GrafanaFolder, GrafanaLibraryPanel, GrafanaAlertRuleGroup,
    GrafanaContactPoint, GrafanaMuteTiming, GrafanaNotificationPolicy, GrafanaNotificationTemplate]
  trustAtOnce: true
  suspended: *suspended
deletion:
# An instance holds what its users have saved. A folder is deleted with all that is in it, whoever put it there
# (folder_controller.go).
- group: grafana.integreatly.org
  kinds: [Grafana, GrafanaFolder]
  holdsData: true
# The finalizers remove what the spec describes. A dashboard's folder goes only if it is empty.
- group: grafana.integreatly.org
  kinds: [GrafanaDashboard, GrafanaDatasource, GrafanaLibraryPanel, GrafanaAlertRuleGroup, GrafanaContactPoint,
    GrafanaMuteTiming, GrafanaNotificationPolicy, GrafanaNotificationPolicyRoute, GrafanaNotificationTemplate]
  holdsData: false
---
- about: An instance that answers
  is: Succeeded
  object: {apiVersion: grafana.integreatly.org/v1beta1, kind: Grafana,
    status: {stage: complete, stageStatus: success,
      conditions: [{type: GrafanaReady, status: "True", reason: GrafanaReady}]}}
- about: The last stage fails until the instance answers
  is: Running
  object: {apiVersion: grafana.integreatly.org/v1beta1, kind: Grafana, status: {stage: complete, stageStatus: failed}}
- about: A change to a suspended instance is not acted on
  is: Running
  object: {apiVersion: grafana.integreatly.org/v1beta1, kind: Grafana, spec: {suspend: true},
    status: {stage: complete, stageStatus: success,
      conditions: [{type: Suspended, status: "True", reason: ReconcileSuspended}]}}
- about: A dashboard that is in every matching instance
  is: Succeeded
  object: {apiVersion: grafana.integreatly.org/v1beta1, kind: GrafanaDashboard,
    status: {conditions: [{type: DashboardSynchronized, status: "True", reason: ApplySuccessful}]}}
- about: The new parent of a folder is missing
  is: Running
  object: {apiVersion: grafana.integreatly.org/v1beta1, kind: GrafanaFolder, metadata: {generation: 2},
    status: {conditions: [{type: FolderSynchronized, status: "True", reason: ApplySuccessful, observedGeneration: 1},
      {type: NoMatchingFolder, status: "True", reason: NotFound, observedGeneration: 2}]}}
- about: No instance matches yet
  is: Running
  object: {apiVersion: grafana.integreatly.org/v1beta1, kind: GrafanaFolder,
    status: {conditions: [{type: NoMatchingInstance, status: "True", reason: EmptyAPIReply}]}}
- about: The operator retries an invalid spec
  is: Running
  says: CyclicParent
  object: {apiVersion: grafana.integreatly.org/v1beta1, kind: GrafanaFolder,
    status: {conditions: [{type: InvalidSpec, status: "True", reason: CyclicParent}]}}
- about: A route has no status
  is: Succeeded
  object: {apiVersion: grafana.integreatly.org/v1beta1, kind: GrafanaNotificationPolicyRoute, spec: {receiver: team}}
# An instance controls a Deployment, and does not wait for it (deployment_reconciler.go). The last stage asks Grafana
# for its version (complete_reconciler.go). The old pod answers, so the new generation is ready (grafana_controller.go).
- about: A new version
  object: &grafana {apiVersion: grafana.integreatly.org/v1beta1, kind: Grafana, spec: {version: 12.0.0},
    status: {stage: complete, stageStatus: success, version: 12.0.0, replicas: 1,
      conditions: [{type: GrafanaReady, status: "True", reason: GrafanaReady, observedGeneration: 1}]}}
  owns: {Deployment/grafana: ready}
  write: {spec: {version: 12.1.0}}
  steps:
  - &stamped {at: 0.3, owns: {Deployment/grafana: rolling},
      status: {conditions: [{type: GrafanaReady, status: "True", reason: GrafanaReady, observedGeneration: 2}]}}
  - &new-pod {at: 0.6, status: {replicas: 2}}
  - {at: 30, owns: {Deployment/grafana: ready}, status: {replicas: 1, version: 12.1.0}}
  is: Succeeded
  evidence: Generation
- about: The old pod answers for a version that does not exist
  object: *grafana
  owns: {Deployment/grafana: ready}
  write: {spec: {version: 12.99.0}}
  steps:
  - *stamped
  - *new-pod
  - {at: 8, owns: {Deployment/grafana: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
- about: A suspension succeeds once a condition shows it
  object: *grafana
  owns: {Deployment/grafana: ready}
  write: {spec: {suspend: true}}
  steps:
  - {at: 1, status: {conditions: [{type: GrafanaReady, status: null},
      {type: Suspended, status: "True", reason: ReconcileSuspended, observedGeneration: 2}]}}
  is: Succeeded
- about: A changed dashboard succeeds as soon as it is synchronized
  object: &dashboard {apiVersion: grafana.integreatly.org/v1beta1, kind: GrafanaDashboard,
    spec: {json: '{"title": "a"}'},
    status: {conditions: [{type: DashboardSynchronized, status: "True", observedGeneration: 1}]}}
  write: {spec: {json: '{"title": "b"}'}}
  steps:
  - {at: 0.5, status: {conditions: [{type: DashboardSynchronized, status: "True", observedGeneration: 2}]}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: A dashboard that Grafana refuses
  object: *dashboard
  write: {spec: {json: '{"title": ""}'}}
  steps:
  - {at: 0.5, status: {conditions: [{type: DashboardSynchronized, status: "False", reason: ApplyFailed,
      observedGeneration: 2}]}}
  is: Running
  says: ApplyFailed
