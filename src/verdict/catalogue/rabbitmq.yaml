project: RabbitMQ
version: "06cda8e8e1"
sources:
- rabbitmq/cluster-operator/internal/controller/rabbitmqcluster_controller.go
- rabbitmq/cluster-operator/internal/controller/reconcile_cli.go
- rabbitmq/cluster-operator/internal/controller/reconcile_scale_down.go
- rabbitmq/cluster-operator/internal/controller/reconcile_scale_zero.go
- rabbitmq/cluster-operator/internal/resource/statefulset.go
- rabbitmq/cluster-operator/internal/status/all_replicas_ready.go
- rabbitmq/messaging-topology-operator/api/v1beta1/conditions.go
- rabbitmq/messaging-topology-operator/internal/controller/topology_controller.go
rules:
# A cluster scaled to zero is never available. reconcile_scale_down.go refuses any other scale-down, with no retry.
# The observed generation moves only on success and would hide that refusal, so current compares it instead.
# A pause holds back only a generation that has not been reconciled.
- group: rabbitmq.com
  kinds: [RabbitmqCluster]
  waiting: >-
    status.?conditions.orValue([]).exists(c,
    c.type == 'NoWarnings' && c.?reason.orValue('') == 'reconciliation paused') &&
    status.?observedGeneration.orValue(0) < metadata.?generation.orValue(1)
  failed: >-
    status.?conditions.orValue([]).exists(c, c.type == 'ReconcileSuccess' &&
    c.?reason.orValue('') == 'UnsupportedOperation' &&
    c.?message.orValue('').endsWith(' to ' + string(spec.?replicas.orValue(1)) + ' nodes'))
  current: >-
    status.?observedGeneration.orValue(0) >= metadata.?generation.orValue(0) &&
    status.?conditions.orValue([]).exists(c, c.type == 'ReconcileSuccess' && c.status == 'True') &&
    status.?conditions.orValue([]).exists(c, c.type == 'AllReplicasReady' &&
    (c.status == 'True' || c.?reason.orValue('') == 'ScaledToZero' && spec.?replicas.orValue(1) == 0)) &&
    (spec.?replicas.orValue(1) == 0 ||
    status.?conditions.orValue([]).exists(c, c.type == 'ClusterAvailable' && c.status == 'True'))
  generation: metadata.generation
# These too get their generation only on success, which is when the broker has taken them (topology_controller.go).
- group: rabbitmq.com
  kinds: [Binding, Exchange, Federation, OperatorPolicy, Permission, Policy, Queue, SchemaReplication, Shovel,
    TopicPermission, User, Vhost]
  trustAtOnce: true
  current: >-
    status.?observedGeneration.orValue(0) >= metadata.?generation.orValue(0) &&
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
  generation: metadata.generation
deletion:
# The messages are deleted with it (queue_controller.go).
- group: rabbitmq.com
  kinds: [RabbitmqCluster, Vhost, Queue, SuperStream]
  holdsData: true
# The finalizers remove what the spec describes. An Exchange is left out, since it takes the bindings of clients
# with it, and so is a User, whose password can be a generated one.
- group: rabbitmq.com
  kinds: [Binding, Permission, TopicPermission, Policy, OperatorPolicy, Shovel]
  holdsData: false
---
- about: A cluster with all its nodes
  is: Succeeded
  object: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, metadata: {generation: 2}, spec: {replicas: 3},
    status: {observedGeneration: 2,
    conditions: [{type: AllReplicasReady, status: "True"}, {type: ClusterAvailable, status: "True"},
    {type: NoWarnings, status: "False", reason: MemoryRequestAndLimitDifferent},
    {type: ReconcileSuccess, status: "True"}]}}
- about: A change that has not been reconciled
  is: Running
  object: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, metadata: {generation: 3}, spec: {replicas: 3},
    status: {observedGeneration: 2,
    conditions: [{type: AllReplicasReady, status: "True"}, {type: ClusterAvailable, status: "True"},
    {type: ReconcileSuccess, status: "True"}]}}
- about: A cluster that lacks a node
  is: Running
  says: 2/3 Pods ready
  object: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, spec: {replicas: 3},
    status: {conditions: [{type: AllReplicasReady, status: "False", reason: NotAllPodsReady, message: "2/3 Pods ready"},
    {type: ClusterAvailable, status: "True"}, {type: ReconcileSuccess, status: "True"}]}}
- about: A cluster scaled to zero
  is: Succeeded
  object: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, spec: {replicas: 0},
    status: {conditions: [{type: AllReplicasReady, status: "False", reason: ScaledToZero},
    {type: ClusterAvailable, status: "False", reason: NoEndpointsAvailable}, {type: ReconcileSuccess, status: "True"}]}}
- about: Older releases call all of no replicas ready
  is: Succeeded
  object: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, spec: {replicas: 0},
    status: {conditions: [{type: AllReplicasReady, status: "True"},
    {type: ClusterAvailable, status: "False", reason: NoEndpointsAvailable}, {type: ReconcileSuccess, status: "True"}]}}
- about: A change to a cluster whose reconciliation is paused
  is: Running
  says: reconciliation paused
  object: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster,
    metadata: {generation: 3, labels: {rabbitmq.com/pauseReconciliation: "true"}},
    status: {observedGeneration: 2,
    conditions: [{type: AllReplicasReady, status: "True"}, {type: ClusterAvailable, status: "True"},
    {type: NoWarnings, status: "False", reason: reconciliation paused}, {type: ReconcileSuccess, status: "True"}]}}
- about: A scale-down is refused
  is: Failed
  says: Scale down not supported
  object: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, metadata: {generation: 3}, spec: {replicas: 1},
    status: {observedGeneration: 2,
    conditions: [{type: ReconcileSuccess, status: "False", reason: UnsupportedOperation,
    message: "Cluster Scale down not supported; tried to scale cluster from 3 nodes to 1 nodes"}]}}
- about: The refused scale-down was taken back
  is: Running
  object: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, metadata: {generation: 4}, spec: {replicas: 3},
    status: {observedGeneration: 2,
    conditions: [{type: ReconcileSuccess, status: "False", reason: UnsupportedOperation,
    message: "Cluster Scale down not supported; tried to scale cluster from 3 nodes to 1 nodes"}]}}
- about: A declared queue
  is: Succeeded
  object: {apiVersion: rabbitmq.com/v1beta1, kind: Queue, metadata: {generation: 1},
    status: {observedGeneration: 1, conditions: [{type: Ready, status: "True", reason: SuccessfulCreateOrUpdate}]}}
- about: An exchange that is tried again
  is: Running
  object: {apiVersion: rabbitmq.com/v1beta1, kind: Exchange,
    status: {conditions: [{type: Ready, status: "False", reason: FailedCreateOrUpdate, message: vhost_not_found}]}}
# A cluster controls a StatefulSet (statefulset.go). The generation is written last (rabbitmqcluster_controller.go),
# once all pods are ready and of one revision (reconcile_cli.go). The conditions follow the ready pods meanwhile.
- about: A new image
  object: &cluster {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, spec: {replicas: 3, image: "rabbitmq:4.1"},
    status: {observedGeneration: 1, conditions: [{type: AllReplicasReady, status: "True"},
      {type: ClusterAvailable, status: "True"}, {type: ReconcileSuccess, status: "True"}]}}
  owns: {StatefulSet/server: ready}
  write: {spec: {image: "rabbitmq:4.2"}}
  steps:
  - {at: 0.3, owns: {StatefulSet/server: rolling}}
  - {at: 2, status: &node-down {conditions: [{type: AllReplicasReady, status: "False", reason: NotAllPodsReady}]}}
  - {at: 70, status: &all-ready {conditions: [{type: AllReplicasReady, status: "True"}]}}
  - {at: 71, status: *node-down}
  - {at: 210, owns: {StatefulSet/server: ready}, status: *all-ready}
  - {at: 215, status: {observedGeneration: 2}}
  is: Succeeded
  evidence: Generation
  within: 0
# The check of the revision reads the StatefulSet's status without its generation (reconcile_cli.go), so the pass that
# updates the StatefulSet can find the rollout finished.
- about: The generation of an image that does not exist is written before the rollout shows
  object: *cluster
  owns: {StatefulSet/server: ready}
  write: {spec: {image: "rabbitmq:missing"}}
  steps:
  - {at: 0.3, owns: {StatefulSet/server: rolling}, status: {observedGeneration: 2}}
  - {at: 2, status: *node-down}
  - {at: 45, owns: {StatefulSet/server: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
- about: A pause by label holds nothing back
  object: *cluster
  owns: {StatefulSet/server: ready}
  write: {metadata: {labels: {rabbitmq.com/pauseReconciliation: "true"}}}
  steps:
  - {at: 0.1, event: PausedReconciliation,
      status: {conditions: [{type: NoWarnings, status: "False", reason: reconciliation paused}]}}
  is: Succeeded
- about: A changed policy succeeds as soon as the broker has it
  object: &policy {apiVersion: rabbitmq.com/v1beta1, kind: Policy, spec: {pattern: a},
    status: {observedGeneration: 1, conditions: [{type: Ready, status: "True", reason: SuccessfulCreateOrUpdate}]}}
  write: {spec: {pattern: b}}
  steps:
  - {at: 0.3, status: {observedGeneration: 2}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: A policy that the broker refuses keeps its old generation, and the refusal is named
  object: *policy
  write: {spec: {pattern: "("}}
  steps:
  - {at: 0.3, status: {conditions: [{type: Ready, status: "False", reason: FailedCreateOrUpdate}]}}
  is: Running
  says: FailedCreateOrUpdate
