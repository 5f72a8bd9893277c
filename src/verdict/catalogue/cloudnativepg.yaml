project: CloudNativePG
version: "a95a534dbe"
sources:
- cloudnative-pg/cloudnative-pg/api/v1/cluster_types.go
- cloudnative-pg/cloudnative-pg/api/v1/database_funcs.go
- cloudnative-pg/cloudnative-pg/api/v1/pooler_types.go
- cloudnative-pg/cloudnative-pg/internal/controller/backup_controller.go
- cloudnative-pg/cloudnative-pg/internal/controller/cluster_controller.go
- cloudnative-pg/cloudnative-pg/internal/controller/cluster_create.go
- cloudnative-pg/cloudnative-pg/internal/controller/cluster_image.go
- cloudnative-pg/cloudnative-pg/internal/controller/cluster_upgrade.go
- cloudnative-pg/cloudnative-pg/internal/controller/pooler_status.go
- cloudnative-pg/cloudnative-pg/internal/controller/pooler_update.go
- cloudnative-pg/cloudnative-pg/internal/controller/scheduledbackup_controller.go
- cloudnative-pg/cloudnative-pg/pkg/reconciler/hibernation/status.go
- cloudnative-pg/cloudnative-pg/pkg/resources/status/transactions.go
rules:
- group: postgresql.cnpg.io
  kinds: [ImageCatalog, ClusterImageCatalog]
  onWrite: true
# Ready only mirrors the phase, which stays healthy while the cluster hibernates and wakes.
# No phase is final: even an unrecoverable cluster is looked at again every second.
# A rollout waits for a person to switch the primary over, or for the delay that the operator was given.
# The status takes in parts of the spec before any pod is looked at (cluster_image.go), so that alone proves no update.
- group: postgresql.cnpg.io
  kinds: [Cluster]
  waiting: status.?phase.orValue('') in ['Waiting for user action', 'Cluster upgrade delayed']
  inProgress: metadata.?annotations[?'cnpg.io/reconciliationLoop'].orValue('') == 'disabled'
  current: >-
    metadata.?annotations[?'cnpg.io/hibernation'].orValue('') == 'on'
    ? status.?conditions.orValue([]).exists(c, c.type == 'cnpg.io/hibernation' && c.status == 'True')
    : status.?phase.orValue('') == 'Cluster in healthy state' &&
    status.?readyInstances.orValue(0) == spec.?instances.orValue(1) &&
    status.?currentPrimary.orValue('') == status.?targetPrimary.orValue('') &&
    size(status.?managedRolesStatus.?cannotReconcile.orValue({})) == 0 &&
    !status.?conditions.orValue([]).exists(c, c.type == 'ContinuousArchiving' && c.status == 'False')
  unconfirmed: "true"
  quote: [status.phaseReason, status.readyInstances]
# The backup controller returns at once for a backup that has failed.
- group: postgresql.cnpg.io
  kinds: [Backup]
  isTask: true
  failed: status.?phase.orValue('') == 'failed'
  quote: [status.error]
# It has only times for a status, and none if it was created suspended.
- group: postgresql.cnpg.io
  kinds: [ScheduledBackup]
  current: spec.?suspend.orValue(false) || has(status.lastCheckTime)
# It counts its pods, but does not say whether they are ready. Only later releases give it a phase.
- group: postgresql.cnpg.io
  kinds: [Pooler]
  current: >-
    has(status.secrets) && status.?instances.orValue(0) == spec.?instances.orValue(1) &&
    status.?phase.orValue('active') in ['active', 'paused']
  quote: [status.phaseReason, status.instances]
deletion:
# A Cluster owns its claims, and a Database can be dropped with its object. A Backup can own volume snapshots, and a
# ScheduledBackup its Backups (`backupOwnerReference`).
- group: postgresql.cnpg.io
  kinds: [Cluster, Database, Backup, ScheduledBackup]
  holdsData: true
# It runs PgBouncer, which stores nothing.
- group: postgresql.cnpg.io
  kinds: [Pooler]
  holdsData: false
---
- about: A healthy cluster
  is: Succeeded
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, spec: {instances: 3},
    status: {phase: Cluster in healthy state, readyInstances: 3, currentPrimary: db-1, targetPrimary: db-1,
    conditions: [{type: Ready, status: "True"}, {type: ContinuousArchiving, status: "True"}]}}
- about: A cluster that is waking still has its old phase
  is: Running
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, spec: {instances: 3},
    status: {phase: Cluster in healthy state, conditions: [{type: Ready, status: "True"}]}}
- about: A cluster that cannot archive its log
  is: Running
  says: exit status 2
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, spec: {instances: 1},
    status: {phase: Cluster in healthy state, readyInstances: 1,
    conditions: [{type: Ready, status: "True"},
    {type: ContinuousArchiving, status: "False", reason: ContinuousArchivingFailing, message: "exit status 2"}]}}
- about: A hibernated cluster
  is: Succeeded
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {annotations: {cnpg.io/hibernation: "on"}},
    spec: {instances: 3}, status: {phase: Cluster in healthy state,
    conditions: [{type: cnpg.io/hibernation, status: "True", reason: Hibernated}]}}
- about: A cluster whose reconciliation is disabled
  is: Running
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
    metadata: {annotations: {cnpg.io/reconciliationLoop: disabled}}, spec: {instances: 1},
    status: {phase: Cluster in healthy state, readyInstances: 1, conditions: [{type: Ready, status: "True"}]}}
- about: A completed backup
  is: Succeeded
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Backup, status: {phase: completed}}
- about: A failed backup
  is: Failed
  says: no backup section
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Backup,
    status: {phase: failed, error: the cluster has no backup section}}
- about: A schedule that has not fired yet
  is: Succeeded
  object: {apiVersion: postgresql.cnpg.io/v1, kind: ScheduledBackup, status: {lastCheckTime: "2025-05-01T10:00:00Z"}}
- about: A pooler with all its pods
  is: Succeeded
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Pooler, spec: {instances: 2},
    status: {instances: 2, secrets: {serverCA: {name: db-ca}}}}
- about: A database that is tried again
  is: Running
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Database,
    status: {applied: false, message: role app does not exist}}
- about: A database that was applied
  is: Succeeded
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Database, metadata: {generation: 1},
    status: {applied: true, observedGeneration: 1}}
- about: A catalogue of images
  is: Succeeded
  object: {apiVersion: postgresql.cnpg.io/v1, kind: ImageCatalog}
- about: A supervised rollout waits for a person
  is: Running
  says: supervised switchover
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, spec: {instances: 2},
    status: {phase: Waiting for user action, phaseReason: User must issue a supervised switchover, readyInstances: 2}}
# A Cluster controls its pods itself (cluster_create.go), and names no generation. The new image is in its status while
# the phase is still healthy (cluster_image.go). The replicas are then replaced one by one, and the primary last
# (cluster_upgrade.go). The phase turns healthy only when no pod is left to replace (cluster_controller.go).
- about: A new minor version
  object: &cluster {apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
    spec: {instances: 2, imageName: "postgresql:17.4"},
    status: {phase: Cluster in healthy state, image: "postgresql:17.4", readyInstances: 2, currentPrimary: db-1,
      targetPrimary: db-1, conditions: [{type: Ready, status: "True", reason: ClusterIsReady}]}}
  owns: &instances {Pod/db-1: ready, Pod/db-2: ready}
  write: {spec: {imageName: "postgresql:17.5"}}
  steps:
  - &new-image {at: 0.1, status: {image: "postgresql:17.5"}}
  - &upgrading {at: 8, status: {phase: Upgrading cluster,
      conditions: [{type: Ready, status: "False", reason: ClusterIsNotReady}]}}
  - &replica-stopped {at: 11, owns: {Pod/db-2: gone},
      status: {phase: Waiting for the instances to become active, readyInstances: 1}}
  - &replica-starts {at: 12, owns: {Pod/db-2: rolling}}
  - &replica-ready {at: 30, owns: {Pod/db-2: ready}, status: {readyInstances: 2}}
  - {at: 31, status: {phase: Primary instance is being restarted without a switchover}}
  - {at: 210, owns: {Pod/db-1: gone}, status: {readyInstances: 1}}
  - {at: 211, owns: {Pod/db-1: rolling}}
  - {at: 235, owns: {Pod/db-1: ready}}
  - {at: 236, status: {phase: Cluster in healthy state, readyInstances: 2,
      conditions: [{type: Ready, status: "True", reason: ClusterIsReady}]}}
  is: Succeeded
  evidence: Status
  within: 0
- about: A tag that does not exist is in the status while the cluster is still healthy
  object: *cluster
  owns: *instances
  write: {spec: {imageName: "postgresql:17.99"}}
  steps:
  - {at: 0.1, status: {image: "postgresql:17.99"}}
  - *upgrading
  - *replica-stopped
  - *replica-starts
  - {at: 18, owns: {Pod/db-2: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
# With `primaryUpdateStrategy: supervised`, the operator stops before the primary (cluster_upgrade.go).
- about: An hour without the switchover fails nothing
  object: *cluster
  owns: *instances
  write: {spec: {imageName: "postgresql:17.5", primaryUpdateStrategy: supervised}}
  steps:
  - *new-image
  - *upgrading
  - *replica-stopped
  - *replica-starts
  - *replica-ready
  - {at: 31, status: {phase: Waiting for user action, phaseReason: User must issue a supervised switchover}}
  - {at: 3600, status: {phase: Switchover in progress, phaseReason: null, targetPrimary: db-2}}
  is: Running
  says: Switchover in progress
# A Pooler controls a Deployment (pooler_update.go), and counts its pods whether they are ready or not
# (pooler_status.go).
- about: A new pooler counts a pod that cannot start
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Pooler, spec: {instances: 1}}
  steps:
  - {at: 0.1, status: {phase: active, secrets: {serverCA: {name: db-ca}}}}
  - {at: 0.3, owns: {Deployment/pooler: rolling}}
  - {at: 0.5, status: {instances: 1}}
  - {at: 8, owns: {Deployment/pooler: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
