project: Rook
version: "d0c3b9ce6d"
sources:
- rook/rook/pkg/operator/ceph/cluster/cephstatus.go
- rook/rook/pkg/operator/ceph/cluster/cluster.go
- rook/rook/pkg/operator/ceph/cluster/mon/mon.go
- rook/rook/pkg/operator/ceph/cluster/osd/update.go
- rook/rook/pkg/operator/ceph/controller/conditions.go
- rook/rook/pkg/operator/ceph/object/controller.go
- rook/rook/pkg/operator/ceph/object/rgw.go
- rook/rook/pkg/operator/ceph/object/status.go
- rook/rook/pkg/operator/ceph/pool/status.go
rules:
# In older releases the health check sets the phase to Ready each minute, however Ceph and the reconcile are doing.
# Only a reconcile that ends well removes Progressing or Connecting; one that fails leaves it False.
# The observed generation also moves only then, and would hide the cause of a failure, so current compares it instead.
- group: ceph.rook.io
  kinds: [CephCluster]
  inProgress: status.?conditions.orValue([]).exists(c, c.type in ['Progressing', 'Connecting'])
  current: >-
    (!has(status.observedGeneration) || status.observedGeneration >= metadata.?generation.orValue(0)) &&
    status.?conditions.orValue([]).exists(c, c.type in ['Ready', 'Connected'] && c.status == 'True') &&
    (status.?ceph.?health.orValue('') == 'HEALTH_OK' ||
    spec.?healthCheck.?daemonHealth.?status.?disabled.orValue(false))
  generation: metadata.generation
  unconfirmed: "!has(status.observedGeneration)"
  quote: [status.ceph.health]
deletion:
# These stand for the pools and what is stored in them.
- group: ceph.rook.io
  kinds: [CephCluster, CephBlockPool, CephBlockPoolRadosNamespace, CephFilesystem, CephFilesystemSubVolumeGroup,
    CephObjectStore, CephObjectRealm, CephObjectZoneGroup, CephObjectZone]
  holdsData: true
# Under `reclaimPolicy: Delete`, the bucket is deleted with its objects.
- group: objectbucket.io
  kinds: [ObjectBucketClaim, ObjectBucket]
  holdsData: true
---
- about: A healthy cluster
  is: Succeeded
  object:
    apiVersion: ceph.rook.io/v1
    kind: CephCluster
    status:
      phase: Ready
      state: Created
      ceph: {health: HEALTH_OK}
      conditions: [{type: Ready, status: "True", reason: ClusterCreated}]
- about: A cluster that runs elsewhere
  is: Succeeded
  object:
    apiVersion: ceph.rook.io/v1
    kind: CephCluster
    spec: {external: {enable: true}}
    status:
      phase: Connected
      ceph: {health: HEALTH_OK}
      conditions: [{type: Connected, status: "True", reason: ClusterConnected}]
- about: The reconcile failed, and the health check restored the phase
  is: Running
  says: failed to start osds
  object:
    apiVersion: ceph.rook.io/v1
    kind: CephCluster
    status:
      phase: Ready
      ceph: {health: HEALTH_OK}
      conditions:
      - {type: Progressing, status: "False", reason: ClusterProgressing, message: failed to start osds}
      - {type: Ready, status: "True", reason: ClusterCreated}
- about: Ceph is degraded
  is: Running
  says: HEALTH_WARN
  object:
    apiVersion: ceph.rook.io/v1
    kind: CephCluster
    status:
      phase: Ready
      ceph: {health: HEALTH_WARN}
      conditions: [{type: Ready, status: "True", reason: ClusterCreated}]
- about: A pool
  is: Succeeded
  object:
    apiVersion: ceph.rook.io/v1
    kind: CephBlockPool
    metadata: {generation: 1}
    status: {phase: Ready, observedGeneration: 1, info: {type: Replicated, failureDomain: host}}
- about: A pool that was just changed
  is: Running
  object:
    apiVersion: ceph.rook.io/v1
    kind: CephBlockPool
    metadata: {generation: 2}
    status: {phase: Ready, observedGeneration: 1}
- about: An object store
  is: Succeeded
  object: {apiVersion: ceph.rook.io/v1, kind: CephObjectStore, status: {phase: Ready}}
- about: A failure is retried
  is: Running
  object: {apiVersion: ceph.rook.io/v1, kind: CephObjectStore, status: {phase: Failure}}
# A cluster controls a Deployment for each daemon, and waits for each that it updates (mon.go, update.go). Progressing
# names the step, and Ready stays True beside it (conditions.go). The generation comes at the end (cluster.go).
- about: A new version of Ceph takes a quarter of an hour
  object: &cluster {apiVersion: ceph.rook.io/v1, kind: CephCluster, spec: {cephVersion: {image: "ceph:v19.2.2"}},
    status: {observedGeneration: 1, phase: Ready, ceph: {health: HEALTH_OK},
      conditions: [{type: Ready, status: "True", reason: ClusterCreated}]}}
  owns: &daemons {Deployment/mon-a: ready, Deployment/osd-0: ready, Deployment/osd-1: ready}
  write: {spec: {cephVersion: {image: "ceph:v19.2.3"}}}
  steps:
  - &detecting {at: 1, status: {phase: Progressing,
      conditions: [{type: Progressing, status: "True", message: Detecting Ceph version}]}}
  - &monitors {at: 30, owns: {Deployment/mon-a: rolling},
      status: {conditions: [{type: Progressing, status: "True", message: Configuring Ceph Mons}]}}
  - {at: 120, owns: {Deployment/mon-a: ready}}
  - {at: 180, owns: {Deployment/osd-0: rolling}, status: {ceph: {health: HEALTH_WARN},
      conditions: [{type: Progressing, status: "True", message: Configuring Ceph OSDs}]}}
  - {at: 480, owns: {Deployment/osd-0: ready}}
  - {at: 560, owns: {Deployment/osd-1: rolling}}
  - {at: 860, owns: {Deployment/osd-1: ready}}
  - {at: 865, status: {observedGeneration: 2, phase: Ready, conditions: [{type: Progressing, status: null}]}}
  - {at: 900, status: {ceph: {health: HEALTH_OK}}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: A request for the monitors that fits no node
  object: *cluster
  owns: *daemons
  write: {spec: {resources: {mon: {requests: {memory: 8Ti}}}}}
  steps:
  - *detecting
  - *monitors
  - {at: 35, owns: {Deployment/mon-a: Unschedulable}}
  is: Running
  says: Unschedulable
- about: A version that is refused never gets its generation, and the refusal is named
  object: *cluster
  owns: *daemons
  write: {spec: {cephVersion: {image: "ceph:v15.2.0"}}}
  steps:
  - *detecting
  - {at: 30, status: {conditions: [{type: Progressing, status: "False", message: failed the ceph version check}]}}
  is: Running
  says: failed the ceph version check
# A store controls the Deployment of its gateway, and does not wait for one that it creates (rgw.go, controller.go).
- about: A new object store is Ready before its gateway has started
  object: {apiVersion: ceph.rook.io/v1, kind: CephObjectStore, spec: {gateway: {instances: 1}}}
  steps:
  - {at: 0.2, status: {phase: Progressing}}
  - {at: 30, owns: {Deployment/rgw-a: rolling}}
  - {at: 31, status: {observedGeneration: 1, phase: Ready}}
  - {at: 45, owns: {Deployment/rgw-a: CrashLoopBackOff}}
  is: Running
  says: CrashLoopBackOff
