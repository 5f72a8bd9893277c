project: Crunchy PGO
version: "0fbac3062d"
sources:
- CrunchyData/postgres-operator/internal/controller/pgupgrade/pgupgrade_controller.go
- CrunchyData/postgres-operator/internal/controller/postgrescluster/controller.go
- CrunchyData/postgres-operator/internal/controller/postgrescluster/instance.go
- CrunchyData/postgres-operator/internal/controller/standalone_pgadmin/controller.go
- CrunchyData/postgres-operator/pkg/apis/postgres-operator.crunchydata.com/v1/postgrescluster_types.go
rules:
# Its conditions are about the proxy and the backups. Postgres itself shows only in the counts of each instance set.
# A pause is acknowledged in a condition, and leaves the observed generation as it was.
- group: postgres-operator.crunchydata.com
  kinds: [PostgresCluster]
  waiting: spec.?paused.orValue(false)
  suspended: status.?conditions.orValue([]).exists(c, c.type == 'Progressing' && c.?reason.orValue('') == 'Paused')
  inProgress: status.?conditions.orValue([]).exists(c, c.type == 'PersistentVolumeResizing' && c.status == 'True')
  current: >-
    spec.?shutdown.orValue(false) ? has(status.instances) && status.instances.all(have, have.?replicas.orValue(0) == 0)
    : size(status.?instances.orValue([])) == size(spec.instances) &&
    spec.instances.all(want, status.instances.exists(have, want.?name.orValue('') in ['', have.name] &&
    [have.?replicas.orValue(0), have.?readyReplicas.orValue(0), have.?updatedReplicas.orValue(0)].all(n,
    n == want.?replicas.orValue(1)))) && status.?pgbackrest.?repoHost.?ready.orValue(true) &&
    (!spec.?proxy.?pgBouncer.hasValue() ||
    status.?proxy.?pgBouncer.?readyReplicas.orValue(0) == spec.proxy.pgBouncer.?replicas.orValue(1))
  quote: [spec.paused, status.instances.0.readyReplicas, status.instances.0.updatedReplicas]
# pgupgrade_controller.go says that the jobs run only once, and that an invalid upgrade is not requeued.
- group: postgres-operator.crunchydata.com
  kinds: [PGUpgrade]
  isTask: true
  failed: >-
    status.?conditions.orValue([]).exists(c, c.type in ['Succeeded', 'Progressing'] &&
    c.?reason.orValue('') in ['PGUpgradeFailed', 'PGUpgradeInvalid'])
# It says only which generation was reconciled without an error, and nothing of its pod.
- group: postgres-operator.crunchydata.com
  kinds: [PGAdmin]
  current: has(status.observedGeneration)
deletion:
# The first two own their claims, those of the backups too. The last stands for a hosted database.
- group: postgres-operator.crunchydata.com
  kinds: [PostgresCluster, PGAdmin, CrunchyBridgeCluster]
  holdsData: true
---
- about: A cluster with all its instances and its proxy
  is: Succeeded
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster,
    spec: {instances: [{name: a, replicas: 2}], proxy: {pgBouncer: {replicas: 1}}},
    status: {instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 2}],
    proxy: {pgBouncer: {readyReplicas: 1}}, pgbackrest: {repoHost: {ready: true}}}}
- about: An instance set with no name
  is: Succeeded
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster,
    spec: {instances: [{name: "", replicas: 1}]},
    status: {instances: [{name: "00", replicas: 1, readyReplicas: 1, updatedReplicas: 1}]}}
- about: A new cluster
  is: Running
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster,
    spec: {instances: [{name: a, replicas: 1}]}}
- about: A rollout that has one instance to go
  is: Running
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster,
    spec: {instances: [{name: a, replicas: 2}]},
    status: {instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 1}],
    conditions: [{type: PGBackRestRepoHostReady, status: "True", reason: RepoHostReady}]}}
- about: A cluster that was shut down
  is: Succeeded
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster,
    spec: {shutdown: true, instances: [{name: a, replicas: 2}]}, status: {instances: [{name: a}]}}
- about: A cluster whose reconciliation is paused
  is: Running
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster,
    spec: {paused: true, instances: [{name: a, replicas: 1}]},
    status: {instances: [{name: a, replicas: 1, readyReplicas: 1, updatedReplicas: 1}]}}
- about: A volume that is being resized
  is: Running
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster,
    spec: {instances: [{name: a, replicas: 1}]},
    status: {instances: [{name: a, replicas: 1, readyReplicas: 1, updatedReplicas: 1}],
    conditions: [{type: PersistentVolumeResizing, status: "True"}]}}
- about: A finished upgrade
  is: Succeeded
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PGUpgrade,
    status: {conditions: [{type: Progressing, status: "False", reason: PGUpgradeCompleted},
    {type: Succeeded, status: "True", reason: PGUpgradeSucceeded}]}}
- about: An upgrade that waits for its cluster to stop
  is: Running
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PGUpgrade,
    status: {conditions: [{type: Progressing, status: "False", reason: PGClusterNotShutdown}]}}
- about: An upgrade whose job failed
  is: Failed
  says: Upgrade jobs failed
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PGUpgrade,
    status: {conditions: [{type: Succeeded, status: "False", reason: PGUpgradeFailed, message: "Upgrade jobs failed"}]}}
- about: A reconciled pgAdmin
  is: Succeeded
  object: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PGAdmin, metadata: {generation: 1},
    status: {observedGeneration: 1}}
# A cluster controls a StatefulSet for each instance, and deletes the old pods itself, one at a time (instance.go). A
# pass counts the instances before it updates them, and writes those counts with the new generation (controller.go).
- about: A new image
  object: &cluster {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster,
    spec: {image: "postgres:17.4", instances: [{name: a, replicas: 2}]},
    status: {observedGeneration: 1, instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 2}]}}
  owns: &instances {StatefulSet/primary: ready, StatefulSet/replica: ready}
  write: {spec: {image: "postgres:17.5"}}
  steps:
  - &updated {at: 0.5, owns: {StatefulSet/primary: outdated, StatefulSet/replica: outdated}}
  - &old-counts {at: 1, status: {observedGeneration: 2}}
  - &none-updated {at: 7, status: {instances: [{name: a, replicas: 2, readyReplicas: 2}]}}
  - &replica-starts {at: 10, owns: {StatefulSet/replica: rolling},
      status: {instances: [{name: a, replicas: 2, readyReplicas: 1, updatedReplicas: 1}]}}
  - {at: 40, owns: {StatefulSet/replica: ready},
      status: {instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 1}]}}
  - {at: 55, owns: {StatefulSet/primary: rolling},
      status: {instances: [{name: a, replicas: 2, readyReplicas: 1, updatedReplicas: 2}]}}
  - {at: 85, owns: {StatefulSet/primary: ready}}
  - {at: 86, status: {instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 2}]}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: The old counts are stamped with the generation of an image that does not exist
  object: *cluster
  owns: *instances
  write: {spec: {image: "postgres:missing"}}
  steps:
  - *updated
  - *old-counts
  - *none-updated
  - *replica-starts
  - {at: 16, owns: {StatefulSet/replica: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
- about: A pause succeeds once a condition shows it
  object: *cluster
  owns: *instances
  write: {spec: {paused: true}}
  steps:
  - {at: 1, status: {conditions: [{type: Progressing, status: "False", reason: Paused, observedGeneration: 2}]}}
  is: Succeeded
