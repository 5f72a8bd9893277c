project: Crossplane
version: "2d040d2daf"
sources:
- crossplane/crossplane-runtime/apis/common/condition.go
- crossplane/crossplane-runtime/pkg/reconciler/managed/reconciler.go
- crossplane/crossplane-runtime/pkg/reconciler/providerconfig/reconciler.go
- crossplane/crossplane/apis/apiextensions/v1/conditions.go
- crossplane/crossplane/apis/ops/v1alpha1/conditions.go
- crossplane/crossplane/apis/pkg/v1/conditions.go
- crossplane/crossplane/internal/controller/ops/cronoperation/reconciler.go
- crossplane/crossplane/internal/controller/ops/operation/reconciler.go
- crossplane/crossplane/internal/controller/pkg/manager/reconciler.go
- crossplane/crossplane/internal/controller/pkg/runtime/runtime.go
- crossplane/crossplane/internal/controller/pkg/runtime/runtime_provider.go
- crossplane/upjet/pkg/controller/api.go
- crossplane/upjet/pkg/controller/external_async_tfpluginsdk.go
- crossplane/upjet/pkg/resource/conditions.go
rules:
- group: apiextensions.crossplane.io
  kinds: [Composition, EnvironmentConfig]
  onWrite: true
- group: pkg.crossplane.io
  kinds: [ControllerConfig, DeploymentRuntimeConfig, ImageConfig]
  onWrite: true
# Their status only counts their users.
- group: "*.crossplane.io"
  kinds: [ProviderConfig, ClusterProviderConfig]
  onWrite: true
- group: "*.upbound.io"
  kinds: [ProviderConfig, ClusterProviderConfig]
  onWrite: true
# A managed resource stays Ready while an update is under way, or has gone wrong. Synced takes the new generation as
# soon as the update is requested (managed/reconciler.go), and most providers say nothing when it ends well.
# The cloud may take any time to create a resource. A creation that fails turns a second condition False.
# After a creation with an unknown result, the managed reconciler refuses to go on until an annotation is removed.
- group: "*.crossplane.io"
  kinds: ["*"]
  waiting: &at-work >-
    has(spec.forProvider) && status.?conditions.orValue([]).exists(c, c.type == 'Synced' && c.status == 'True') &&
    status.conditions.exists(c, c.?reason.orValue('') in ['Creating', 'Ongoing']) &&
    status.conditions.all(c, c.status == 'True' || c.?reason.orValue('') in ['Creating', 'Ongoing'])
  unconfirmed: &only-requested >-
    status.?conditions.orValue([]).exists(c, c.type == 'Synced' && c.?reason.orValue('') == 'ReconcileSuccess')
  inProgress: &updating >-
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True') &&
    status.conditions.exists(c, c.status == 'False' && (c.type in ['AsyncOperation', 'LastAsyncOperation'] ||
    c.type == 'UpToDate' && c.?reason.orValue('') != 'UpdateRestricted'))
  failed: &lost >-
    status.?conditions.orValue([]).exists(c, c.type == 'Synced' && c.status == 'False' &&
    c.?message.orValue('').startsWith('cannot determine creation result'))
- group: "*.upbound.io"
  kinds: ["*"]
  waiting: *at-work
  unconfirmed: *only-requested
  inProgress: *updating
  failed: *lost
# Installed says only that the revision is the active one.
- group: pkg.crossplane.io
  kinds: [Provider, Function, Configuration]
  current: >-
    ['Installed', 'Healthy'].all(t, status.?conditions.orValue([]).exists(c, c.type == t && c.status == 'True'))
# Another controller offers the claim, after the composite is Established.
- group: apiextensions.crossplane.io
  kinds: [CompositeResourceDefinition]
  inProgress: >-
    has(spec.claimNames) && !status.?conditions.orValue([]).exists(c, c.type == 'Offered' && c.status == 'True')
# Older releases report nothing on it, and newer ones only check its functions.
- group: apiextensions.crossplane.io
  kinds: [CompositionRevision]
  awaitRefusal: true
  current: status.?conditions.orValue([]).all(c, c.type != 'ValidPipeline' || c.status == 'True')
# The reconciler sets Succeeded to False only when it will not run the pipeline again.
- group: ops.crossplane.io
  kinds: [Operation]
  isTask: true
  failed: status.?conditions.orValue([]).exists(c, c.type == 'Succeeded' && c.status == 'False')
# Neither is ever Ready. The reconciler calls an invalid schedule terminal.
- group: ops.crossplane.io
  kinds: [CronOperation, WatchOperation]
  failed: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Scheduling' && c.?reason.orValue('') == 'ScheduleInvalid')
  current: status.?conditions.orValue([]).exists(c, c.type in ['Scheduling', 'Watching'] && c.status == 'True')
deletion:
# By default a managed resource is deleted in the cloud with its object. A provider, a configuration or a definition
# takes its CRDs with it. A ProviderConfig must stay for as long as the resources that use it.
- group: "*.crossplane.io"
  kinds: ["*"]
  holdsData: true
- group: "*.upbound.io"
  kinds: ["*"]
  holdsData: true
# What was composed from these stays.
- group: apiextensions.crossplane.io
  kinds: [Composition, CompositionRevision, EnvironmentConfig]
  holdsData: false
# A function keeps no state, and the others are settings.
- group: pkg.crossplane.io
  kinds: [Function, DeploymentRuntimeConfig, ControllerConfig, ImageConfig]
  holdsData: false
# An operation does not own what it has changed.
- group: ops.crossplane.io
  kinds: [Operation, CronOperation, WatchOperation]
  holdsData: false
---
- about: A composition has no status
  is: Succeeded
  object: {apiVersion: apiextensions.crossplane.io/v1, kind: Composition}
- about: Nor has a runtime configuration
  is: Succeeded
  object: {apiVersion: pkg.crossplane.io/v1beta1, kind: DeploymentRuntimeConfig}
- about: Credentials that nothing uses yet
  is: Succeeded
  object: {apiVersion: helm.crossplane.io/v1beta1, kind: ProviderConfig}
- about: Credentials in use
  is: Succeeded
  object: {apiVersion: aws.upbound.io/v1beta1, kind: ProviderConfig, status: {users: 3}}
- about: A bucket that exists
  is: Succeeded
  object:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: Bucket
    status: {conditions: [{type: Ready, status: "True", reason: Available},
      {type: Synced, status: "True", reason: ReconcileSuccess},
      {type: LastAsyncOperation, status: "True", reason: Success}]}
- about: The request went out
  is: Running
  object:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: Bucket
    status: {conditions: [{type: Synced, status: "True", reason: ReconcileSuccess}]}
- about: An update runs in the background, which only a provider that runs the Terraform CLI reports
  is: Running
  object:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: Bucket
    status: {conditions: [{type: Ready, status: "True", reason: Available},
      {type: Synced, status: "True", reason: ReconcileSuccess},
      {type: AsyncOperation, status: "False", reason: Ongoing}]}
- about: A failed update is retried
  is: Running
  object:
    apiVersion: s3.aws.crossplane.io/v1beta1
    kind: Bucket
    status: {conditions: [{type: Ready, status: "True", reason: Available},
      {type: Synced, status: "True", reason: ReconcileSuccess},
      {type: UpToDate, status: "False", reason: UpdateFailed}]}
- about: Paused by its annotation
  is: Running
  object:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: Bucket
    status: {conditions: [{type: Ready, status: "True", reason: Available},
      {type: Synced, status: "False", reason: ReconcilePaused}]}
- about: The provider died while it created the bucket
  is: Failed
  says: creation result
  object:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: Bucket
    status: {conditions: [{type: Ready, status: "False", reason: Creating},
      {type: Synced, status: "False", reason: ReconcileError, message: cannot determine creation result}]}
- about: The same for a provider of the community
  is: Failed
  object:
    apiVersion: helm.crossplane.io/v1beta1
    kind: Release
    status: {conditions: [{type: Synced, status: "False", reason: ReconcileError,
      message: cannot determine creation result}]}
- about: A provider that runs
  is: Succeeded
  object:
    apiVersion: pkg.crossplane.io/v1
    kind: Provider
    status: {conditions: [{type: Installed, status: "True", reason: ActivePackageRevision},
      {type: Healthy, status: "True", reason: HealthyPackageRevision}]}
- about: A provider of unknown health
  is: Running
  object:
    apiVersion: pkg.crossplane.io/v1
    kind: Provider
    status: {conditions: [{type: Installed, status: "True", reason: ActivePackageRevision}]}
- about: A definition without a claim
  is: Succeeded
  object:
    apiVersion: apiextensions.crossplane.io/v1
    kind: CompositeResourceDefinition
    status: {conditions: [{type: Established, status: "True", reason: WatchingCompositeResource}]}
- about: The claim is not offered yet
  is: Running
  object:
    apiVersion: apiextensions.crossplane.io/v1
    kind: CompositeResourceDefinition
    spec: {claimNames: {kind: Database}}
    status: {conditions: [{type: Established, status: "True", reason: WatchingCompositeResource}]}
- about: A revision whose functions will do
  is: Succeeded
  object:
    apiVersion: apiextensions.crossplane.io/v1
    kind: CompositionRevision
    status: {conditions: [{type: ValidPipeline, status: "True", reason: ValidPipeline}]}
- about: An operation out of retries
  is: Failed
  says: failure limit
  object:
    apiVersion: ops.crossplane.io/v1alpha1
    kind: Operation
    status: {conditions: [{type: Succeeded, status: "False", reason: PipelineError,
      message: failure limit of 5 reached}]}
- about: A schedule that has not fired
  is: Succeeded
  object:
    apiVersion: ops.crossplane.io/v1alpha1
    kind: CronOperation
    status: {conditions: [{type: Scheduling, status: "True", reason: ScheduleActive}]}
- about: A schedule that does not parse
  is: Failed
  object:
    apiVersion: ops.crossplane.io/v1alpha1
    kind: CronOperation
    status: {conditions: [{type: Scheduling, status: "False", reason: ScheduleInvalid}]}
- about: A provider of the community is creating a database
  is: Running
  object:
    apiVersion: rds.aws.crossplane.io/v1alpha1
    kind: DBInstance
    spec: {forProvider: {engine: postgres}}
    status: {conditions: [{type: Ready, status: "False", reason: Creating},
      {type: Synced, status: "True", reason: ReconcileSuccess}]}
# Update returns as soon as it has started the work (external_async_tfpluginsdk.go), and the reconciler then marks the
# generation as synced (managed/reconciler.go). After a success, the callback changes no condition (api.go).
- about: An update in the background looks the same before and after it ends
  object: &database
    apiVersion: rds.aws.upbound.io/v1beta1
    kind: Instance
    spec: {forProvider: {instanceClass: db.t4g.small}}
    status: {conditions: [{type: Ready, status: "True", reason: Available},
      {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 1},
      {type: LastAsyncOperation, status: "True", reason: Success}]}
  write: {spec: {forProvider: {instanceClass: db.t4g.large}}}
  steps:
  - &requested {at: 1, event: UpdatedExternalResource,
    status: {conditions: [{type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 2}]}}
  is: Succeeded
  evidence: Unconfirmed
# The callback of a failure writes both conditions, with no generation (api.go).
- about: The cloud refuses an update after its generation was marked as synced
  object: *database
  write: {spec: {forProvider: {instanceClass: db.t4g.huge}}}
  steps:
  - *requested
  - at: 12
    status: {conditions: [{type: Synced, status: "False", reason: ReconcileError, message: invalid instance class},
      {type: LastAsyncOperation, status: "False", reason: AsyncUpdateFailure, message: invalid instance class}]}
  is: Running
  says: invalid instance class
# The reconciler marks a creation that was requested as Creating and synced (managed/reconciler.go).
- about: A database takes longer to create than the progress deadline
  object: {apiVersion: rds.aws.upbound.io/v1beta1, kind: Instance, spec: {forProvider: {instanceClass: db.t4g.small}}}
  steps:
  - at: 1
    status: {conditions: [{type: Ready, status: "False", reason: Creating, observedGeneration: 1},
      {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 1}]}
  - {at: 900, status: {conditions: [{type: LastAsyncOperation, status: "True", reason: Success}]}}
  - {at: 901, status: {conditions: [{type: Ready, status: "True", reason: Available}]}}
  is: Succeeded
# A package controls its revisions, and takes its health from the newest (manager/reconciler.go). A revision controls
# its Deployment (runtime.go), which is deleted once the revision is inactive (runtime_provider.go).
- about: A new version of a provider
  object: &provider
    apiVersion: pkg.crossplane.io/v1
    kind: Provider
    spec: {package: "provider-aws-s3:v1"}
    status: {conditions: [{type: Installed, status: "True", reason: ActivePackageRevision, observedGeneration: 1},
      {type: Healthy, status: "True", reason: HealthyPackageRevision, observedGeneration: 1}]}
  owns: {ProviderRevision/v1/Deployment/v1: ready}
  write: {spec: {package: "provider-aws-s3:v2"}}
  steps:
  - &revised
    at: 3
    status: {conditions: [{type: Installed, status: "True", reason: ActivePackageRevision, observedGeneration: 2},
      {type: Healthy, status: "False", reason: UnhealthyPackageRevision, observedGeneration: 2}]}
  - &replaced {at: 6, owns: {ProviderRevision/v1/Deployment/v1: gone, ProviderRevision/v2/Deployment/v2: rolling}}
  - {at: 30, owns: {ProviderRevision/v2/Deployment/v2: ready}}
  - {at: 31,
    status: {conditions: [{type: Healthy, status: "True", reason: HealthyPackageRevision, observedGeneration: 2}]}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: A new version of a provider that does not start
  object: *provider
  owns: {ProviderRevision/v1/Deployment/v1: ready}
  write: {spec: {package: "provider-aws-s3:v2"}}
  steps: [*revised, *replaced, {at: 20, owns: {ProviderRevision/v2/Deployment/v2: CrashLoopBackOff}}]
  is: Running
  says: CrashLoopBackOff
