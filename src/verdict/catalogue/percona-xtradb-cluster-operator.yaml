project: Percona XtraDB Cluster Operator
version: "a900a3cfd1"
sources:
- percona/percona-xtradb-cluster-operator/pkg/apis/pxc/v1/pxc_types.go
- percona/percona-xtradb-cluster-operator/pkg/controller/pxc/status.go
- percona/percona-xtradb-cluster-operator/pkg/controller/pxcbackup/controller.go
- percona/percona-xtradb-cluster-operator/pkg/controller/pxcrestore/controller.go
rules:
# Its conditions are a history in which all stay True. To pause it is to stop its pods.
- group: pxc.percona.com
  kinds: [PerconaXtraDBCluster]
  suspended: status.?state.orValue('') == 'paused'
  current: >-
    status.?state.orValue('') == (spec.?pause.orValue(false) ? 'paused' : 'ready')
  quote: [status.message.0]
# Neither controller takes up one that has failed.
- group: pxc.percona.com
  kinds: [PerconaXtraDBClusterBackup, PerconaXtraDBClusterRestore]
  isTask: true
  failed: status.?state.orValue('') == 'Failed'
  quote: [status.error, status.comments]
deletion:
# These are the database and its backups. Optional finalizers delete the claims and the files (naming.go).
- group: pxc.percona.com
  kinds: [PerconaXtraDBCluster, PerconaXtraDBClusterBackup]
  holdsData: true
---
- about: A ready cluster with an error in its past
  is: Succeeded
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster,
    status: {state: ready, conditions: [{type: error, status: "True", reason: ErrorReconcile},
    {type: initializing, status: "True"}, {type: ready, status: "True"}]}}
- about: A cluster that is being updated
  is: Running
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster,
    status: {state: initializing, conditions: [{type: ready, status: "True"}, {type: initializing, status: "True"}]}}
- about: An error is tried again
  is: Running
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, status: {state: error}}
- about: A cluster that was paused as asked
  is: Succeeded
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, spec: {pause: true}, status: {state: paused}}
- about: A cluster that has not stopped yet
  is: Running
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, spec: {pause: true}, status: {state: stopping}}
- about: A finished backup
  is: Succeeded
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBClusterBackup, status: {state: Succeeded}}
- about: A backup under way
  is: Running
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBClusterBackup, status: {state: Running}}
- about: A restore that is starting the cluster again
  is: Running
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBClusterRestore, status: {state: Starting Cluster}}
- about: A failed restore
  is: Failed
  says: exceeded wait limit
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBClusterRestore,
    status: {state: Failed, comments: "restart cluster: exceeded wait limit"}}
- about: A pause is done only when the pods have stopped
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, spec: {pause: false}, status: {state: ready}}
  write: {spec: {pause: true}}
  steps: [{at: 1, status: {state: stopping}}, {at: 40, status: {state: paused}}]
  is: Succeeded
