project: Percona Operator for PostgreSQL
version: "03a81a68b9"
sources:
- percona/percona-postgresql-operator/percona/controller/pgbackup/controller.go
- percona/percona-postgresql-operator/percona/controller/pgcluster/status.go
- percona/percona-postgresql-operator/percona/controller/pgrestore/controller.go
- percona/percona-postgresql-operator/percona/controller/pgupgrade/controller.go
rules:
# The state compares ready pods with those that exist, not with the spec. To pause it is to stop its pods.
- group: pgv2.percona.com
  kinds: [PerconaPGCluster]
  suspended: status.?state.orValue('') == 'paused'
  inProgress: spec.?unmanaged.orValue(false)
  current: >-
    spec.?pause.orValue(false) ? status.?state.orValue('') == 'paused'
    : status.?state.orValue('') == 'ready' &&
    spec.instances.all(want, status.?postgres.?instances.orValue([]).exists(have,
    want.?name.orValue('') in ['', have.name] && have.?ready.orValue(0) == want.?replicas.orValue(1)))
  quote: [spec.unmanaged, status.postgres.ready]
# Neither controller takes up one that has failed.
- group: pgv2.percona.com
  kinds: [PerconaPGBackup, PerconaPGRestore]
  isTask: true
  failed: status.?state.orValue('') == 'Failed'
  quote: [status.error]
# The upgrade controller stops at PGUpgradeFailed, and does not requeue.
- group: pgv2.percona.com
  kinds: [PerconaPGUpgrade]
  isTask: true
  failed: status.?conditions.orValue([]).exists(c, c.type == 'Succeeded' && c.?reason.orValue('') == 'PGUpgradeFailed')
deletion:
# These are the database and its backups.
- group: pgv2.percona.com
  kinds: [PerconaPGCluster, PerconaPGBackup]
  holdsData: true
---
- about: A ready cluster that takes no backups
  is: Succeeded
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster, spec: {instances: [{name: a, replicas: 2}]},
    status: {state: ready, postgres: {instances: [{name: a, size: 2, ready: 2}]},
    conditions: [{type: ReadyForBackup, status: "False", reason: PGBackRestRepoHostReady}]}}
- about: A new instance has no pod yet
  is: Running
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster, spec: {instances: [{name: a, replicas: 3}]},
    status: {state: ready, postgres: {instances: [{name: a, size: 2, ready: 2}]}}}
- about: A cluster that was paused as asked
  is: Succeeded
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster, spec: {pause: true}, status: {state: paused}}
- about: A cluster that the operator leaves alone
  is: Running
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster, spec: {unmanaged: true}, status: {state: ready}}
- about: A finished backup
  is: Succeeded
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGBackup, status: {state: Succeeded}}
- about: A restore under way
  is: Running
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGRestore, status: {state: Running}}
- about: A failed restore
  is: Failed
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGRestore, status: {state: Failed}}
- about: A failed upgrade
  is: Failed
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGUpgrade,
    status: {conditions: [{type: Succeeded, status: "False", reason: PGUpgradeFailed}]}}
- about: A pause is done only when the pods have stopped
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster, spec: {pause: false}, status: {state: ready}}
  write: {spec: {pause: true}}
  steps: [{at: 1, status: {state: stopping}}, {at: 40, status: {state: paused}}]
  is: Succeeded
