project: Zalando Postgres Operator
version: "a7aaad0a0b"
sources:
- zalando/postgres-operator/pkg/apis/acid.zalan.do/v1/const.go
- zalando/postgres-operator/pkg/apis/acid.zalan.do/v1/postgres_team_type.go
- zalando/postgres-operator/pkg/cluster/cluster.go
- zalando/postgres-operator/pkg/cluster/k8sres.go
- zalando/postgres-operator/pkg/cluster/pod.go
- zalando/postgres-operator/pkg/cluster/sync.go
- zalando/postgres-operator/pkg/controller/postgresql.go
rules:
- group: acid.zalan.do
  kinds: [OperatorConfiguration, PostgresTeam]
  onWrite: true
# The controller takes up no cluster whose manifest is invalid. The other failures are repaired by the next sync.
- group: acid.zalan.do
  kinds: [postgresql]
  failed: status.?PostgresClusterStatus.orValue('') == 'Invalid'
  quote: [status.PostgresClusterStatus]
deletion:
# By default the operator deletes the claims and the credentials itself, with no finalizer or owner to show it.
- group: acid.zalan.do
  kinds: [postgresql]
  holdsData: true
---
- about: A running cluster
  is: Succeeded
  object: {apiVersion: acid.zalan.do/v1, kind: postgresql, status: {PostgresClusterStatus: Running}}
- about: A cluster that is being updated
  is: Running
  object: {apiVersion: acid.zalan.do/v1, kind: postgresql, status: {PostgresClusterStatus: Updating}}
- about: A failed creation is tried again
  is: Running
  object: {apiVersion: acid.zalan.do/v1, kind: postgresql, status: {PostgresClusterStatus: CreateFailed}}
- about: A manifest that was refused
  is: Failed
  says: Invalid
  object: {apiVersion: acid.zalan.do/v1, kind: postgresql, status: {PostgresClusterStatus: Invalid}}
- about: A team has no status
  is: Succeeded
  object: {apiVersion: acid.zalan.do/v1, kind: PostgresTeam}
# The status names no generation. It is Updating until the operator has replaced every pod (cluster.go, sync.go). The
# StatefulSet has no owner unless `enable_owner_references` is set (k8sres.go).
- about: A new image, after which the status is what it was before
  object: &cluster {apiVersion: acid.zalan.do/v1, kind: postgresql,
    spec: {numberOfInstances: 2, dockerImage: "spilo:4.0-p2"}, status: {PostgresClusterStatus: Running}}
  write: {spec: {dockerImage: "spilo:4.0-p3"}}
  steps:
  - &updating {at: 0.2, status: {PostgresClusterStatus: Updating}}
  - {at: 2, event: Update}
  - {at: 90, status: {PostgresClusterStatus: Running}}
  is: Succeeded
  evidence: Status
  within: 0
# The operator waits ten minutes for the first new pod (pod.go).
- about: An image that does not exist, with no owner reference that leads to the pod
  object: *cluster
  write: {spec: {dockerImage: "spilo:missing"}}
  steps:
  - *updating
  - {at: 2, event: Update}
  is: Running
  says: Updating
- about: An image that does not exist, with owner references
  object: *cluster
  owns: {StatefulSet/db: ready}
  write: {spec: {dockerImage: "spilo:missing"}}
  steps:
  - *updating
  - {at: 1, owns: {StatefulSet/db: outdated}}
  - {at: 5, owns: {StatefulSet/db: rolling}}
  - {at: 12, owns: {StatefulSet/db: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
