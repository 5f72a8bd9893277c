project: Percona Operator for MongoDB
version: "007b33f203"
sources:
- percona/percona-server-mongodb-operator/pkg/controller/perconaservermongodb/status.go
- "percona/percona-server-mongodb-operator/pkg/controller/perconaservermongodbbackup/\
  perconaservermongodbbackup_controller.go"
- "percona/percona-server-mongodb-operator/pkg/controller/perconaservermongodbrestore/\
  perconaservermongodbrestore_controller.go"
rules:
# Its conditions are a history in which all stay True. To pause it is to stop its pods.
- group: psmdb.percona.com
  kinds: [PerconaServerMongoDB]
  suspended: status.?state.orValue('') == 'paused'
  current: >-
    status.?state.orValue('') == (spec.?pause.orValue(false) ? 'paused' : 'ready')
# Both controllers return at once for the state error.
- group: psmdb.percona.com
  kinds: [PerconaServerMongoDBBackup, PerconaServerMongoDBRestore]
  isTask: true
  failed: status.?state.orValue('') == 'error'
  quote: [status.error]
deletion:
# These are the database and its backups.
- group: psmdb.percona.com
  kinds: [PerconaServerMongoDB, PerconaServerMongoDBBackup]
  holdsData: true
---
- about: A ready cluster that once was initializing
  is: Succeeded
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB,
    status: {state: ready, conditions: [{type: initializing, status: "True"}, {type: ready, status: "True"}]}}
- about: A change that has not been seen
  is: Running
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, metadata: {generation: 2},
    status: {state: ready, observedGeneration: 1}}
- about: An error of a cluster is tried again
  is: Running
  says: no reachable servers
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB,
    status: {state: error, message: "Error: no reachable servers"}}
- about: A cluster that was paused as asked
  is: Succeeded
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, spec: {pause: true}, status: {state: paused}}
- about: A finished backup
  is: Succeeded
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDBBackup, status: {state: ready}}
- about: A backup under way
  is: Running
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDBBackup, status: {state: running}}
- about: A restore that was handed to the agents
  is: Running
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDBRestore, status: {state: requested}}
- about: A failed backup
  is: Failed
  says: no such bucket
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDBBackup,
    status: {state: error, error: no such bucket}}
- about: A pause is done only when the pods have stopped
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, spec: {pause: false}, status: {state: ready}}
  write: {spec: {pause: true}}
  steps: [{at: 1, status: {state: stopping}}, {at: 40, status: {state: paused}}]
  is: Succeeded
