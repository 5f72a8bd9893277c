project: Strimzi
version: "8541da1e33"
sources:
- "strimzi/strimzi-kafka-operator/api/src/main/java/io/strimzi/api/kafka/model/kafka/cruisecontrol/\
  KafkaAutoRebalanceState.java"
- strimzi/strimzi-kafka-operator/api/src/main/java/io/strimzi/api/kafka/model/nodepool/KafkaNodePoolStatus.java
- strimzi/strimzi-kafka-operator/api/src/main/java/io/strimzi/api/kafka/model/rebalance/KafkaRebalanceState.java
- strimzi/strimzi-kafka-operator/api/src/main/java/io/strimzi/api/kafka/model/topic/ReplicasChangeStatus.java
- "strimzi/strimzi-kafka-operator/cluster-operator/src/main/java/io/strimzi/operator/cluster/model/nodepools/\
  NodePoolUtils.java"
- "strimzi/strimzi-kafka-operator/cluster-operator/src/main/java/io/strimzi/operator/cluster/operator/assembly/\
  KafkaAssemblyOperator.java"
- "strimzi/strimzi-kafka-operator/cluster-operator/src/main/java/io/strimzi/operator/cluster/operator/assembly/\
  KafkaRebalanceAssemblyOperator.java"
- "strimzi/strimzi-kafka-operator/cluster-operator/src/main/java/io/strimzi/operator/cluster/operator/assembly/\
  KafkaReconciler.java"
- "strimzi/strimzi-kafka-operator/cluster-operator/src/main/java/io/strimzi/operator/cluster/operator/assembly/\
  StrimziPodSetController.java"
- "strimzi/strimzi-kafka-operator/cluster-operator/src/main/java/io/strimzi/operator/cluster/operator/resource/\
  KafkaRoller.java"
- strimzi/strimzi-kafka-operator/operator-common/src/main/java/io/strimzi/operator/common/model/StatusUtils.java
- strimzi/strimzi-kafka-operator/topic-operator/src/main/java/io/strimzi/operator/topic/BatchingTopicController.java
- strimzi/strimzi-kafka-operator/topic-operator/src/main/java/io/strimzi/operator/topic/TopicOperatorException.java
rules:
# It stays Ready while a scale-down is held back, and while partitions move after scaling.
# The generation is written only when the last broker has restarted, or the operator has given up on one
# (KafkaAssemblyOperator.java). Nothing shows progress until then, since the pods belong to the pools. So an old
# generation is a wait by design, and `waiting` compares it.
- group: kafka.strimzi.io
  kinds: [Kafka]
  trustAtOnce: true
  waiting: has(status.observedGeneration) && status.observedGeneration < metadata.?generation.orValue(0)
  inProgress: >-
    status.?autoRebalance.?state.orValue('Idle') != 'Idle' ||
    status.?conditions.orValue([]).exists(c, c.type == 'Warning' && c.?reason.orValue('') == 'ScaleDownPreventionCheck')
  generation: metadata.generation
  quote: [status.autoRebalance.state, status.observedGeneration]
# A pool only lists the nodes that it was given. Whether their pods are ready is reported on the Kafka.
# It gets its generation before any pod is touched (KafkaReconciler.java), so that proves no update.
- group: kafka.strimzi.io
  kinds: [KafkaNodePool]
  current: has(status.clusterId) && status.?replicas.orValue(0) == spec.?replicas.orValue(0)
  unconfirmed: "true"
  quote: [status.replicas]
# The operator replaces the pods, with pauses in which all are ready. currentPods counts those of the present spec.
- group: core.strimzi.io
  kinds: [StrimziPodSet]
  current: >-
    has(status.pods) && status.?currentPods.orValue(0) == status.pods && status.?readyPods.orValue(0) == status.pods
  quote: [status.pods, status.currentPods, status.readyPods]
# It stays Ready while its replicas change. NotSupported is the operator's refusal of the spec.
# The status is written after Kafka has answered (BatchingTopicController.java).
- group: kafka.strimzi.io
  kinds: [KafkaTopic]
  trustAtOnce: true
  inProgress: has(status.replicasChange)
  failed: status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.?reason.orValue('') == 'NotSupported')
  quote: [status.replicasChange.state, status.replicasChange.message]
# Without an approval, a proposal is all that was asked for. A template gets no status.
# KafkaRebalanceAssemblyOperator keeps NotReady until a refresh, but for the four causes here, which it retries.
- group: kafka.strimzi.io
  kinds: [KafkaRebalance]
  isTask: true
  inProgress: metadata.?annotations[?'strimzi.io/rebalance'].orValue('') == 'refresh'
  failed: >-
    status.?conditions.orValue([]).exists(c, c.type == 'NotReady' &&
    c.?reason.orValue('') != 'CruiseControlRetriableConnectionException' &&
    !c.?message.orValue('').matches('^(Resource lacks label|Kafka resource lacks|Kafka cluster is not Ready)'))
  current: >-
    metadata.?annotations[?'strimzi.io/rebalance-template'].orValue('') == 'true' ||
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True') ||
    status.?conditions.orValue([]).exists(c, c.type == 'ProposalReady' && c.status == 'True') &&
    metadata.?annotations[?'strimzi.io/rebalance'].orValue('') != 'approve' &&
    metadata.?annotations[?'strimzi.io/rebalance-auto-approval'].orValue('') != 'true'
  quote: [status.conditions.0.type, status.conditions.0.message]
deletion:
# A topic is deleted with its messages, even where finalizers are turned off. With `deleteClaim`, the claims of the
# brokers go too.
- group: kafka.strimzi.io
  kinds: [Kafka, KafkaNodePool, KafkaTopic]
  holdsData: true
# Their state is in topics, which stay. A KafkaUser is left out, since it owns generated credentials.
- group: kafka.strimzi.io
  kinds: [KafkaConnect, KafkaConnector, KafkaMirrorMaker2, KafkaBridge, KafkaRebalance]
  holdsData: false
---
- about: A ready cluster with a harmless warning
  is: Succeeded
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka,
    status: {conditions: [{type: Warning, status: "True", reason: KafkaStorage}, {type: Ready, status: "True"}]}}
- about: A cluster whose scale-down was held back
  is: Running
  says: Reverting scale-down
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka,
    status: {conditions: [{type: Ready, status: "True"},
    {type: Warning, status: "True", reason: ScaleDownPreventionCheck,
    message: "Reverting scale-down of KafkaNodePool a"}]}}
- about: A connector whose reconciliation is paused
  is: Running
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaConnector,
    status: {conditions: [{type: ReconciliationPaused, status: "True"}]}}
- about: A Connect cluster that is tried again
  is: Running
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaConnect,
    status: {conditions: [{type: NotReady, status: "True", reason: TimeoutException}]}}
- about: A pool that has its nodes
  is: Succeeded
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaNodePool, spec: {replicas: 2},
    status: {clusterId: q1Sh, nodeIds: [0, 1], replicas: 2}}
- about: A topic whose replicas are moving
  is: Running
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaTopic,
    status: {conditions: [{type: Ready, status: "True"}], replicasChange: {state: ongoing, targetReplicas: 3}}}
- about: A topic cannot lose partitions
  is: Failed
  says: Decreasing partitions
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaTopic,
    status: {conditions: [{type: Ready, status: "False", reason: NotSupported,
    message: "Decreasing partitions not supported"}]}}
- about: A proposal that waits for a person
  is: Succeeded
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaRebalance,
    status: {conditions: [{type: ProposalReady, status: "True"}]}}
- about: A proposal that is about to be carried out
  is: Running
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaRebalance,
    metadata: {annotations: {strimzi.io/rebalance-auto-approval: "true"}},
    status: {conditions: [{type: ProposalReady, status: "True"}]}}
- about: A finished rebalance that is asked to start again
  is: Running
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaRebalance,
    metadata: {annotations: {strimzi.io/rebalance: refresh}}, status: {conditions: [{type: Ready, status: "True"}]}}
- about: A rebalance that waits for its cluster
  is: Running
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaRebalance,
    status: {conditions: [{type: NotReady, status: "True", reason: RuntimeException,
    message: "Kafka cluster is not Ready"}]}}
- about: A rebalance that Cruise Control refused
  is: Failed
  says: Missing hard goals
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaRebalance,
    status: {conditions: [{type: NotReady, status: "True", reason: CruiseControlRestException,
    message: "Missing hard goals"}]}}
- about: A cluster whose brokers are being restarted
  is: Running
  object: {apiVersion: kafka.strimzi.io/v1, kind: Kafka, metadata: {generation: 2},
    status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}}
- about: A set of pods that are all current
  is: Succeeded
  object: {apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, status: {pods: 3, currentPods: 3, readyPods: 3}}
- about: A set of ready pods, of which two have yet to be replaced
  is: Running
  object: {apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, status: {pods: 3, currentPods: 1, readyPods: 3}}
# A pool owns a StrimziPodSet, though not as its controller (NodePoolUtils.java), and that controls the pods
# (StrimziPodSetController.java). The pool's status is written first. Listeners, certificates and settings follow, and
# only then are the pods replaced, one by one (KafkaReconciler.java).
- about: More memory for a pool, with a minute between two brokers in which all pods are ready
  object: &pool {apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool, spec: {replicas: 2},
    status: {observedGeneration: 1, clusterId: q1Sh, nodeIds: [0, 1], replicas: 2}}
  plainOwners: true
  owns: &brokers {StrimziPodSet/brokers/Pod/brokers-0: ready, StrimziPodSet/brokers/Pod/brokers-1: ready}
  write: {spec: {resources: {requests: {memory: 8Gi}}}}
  steps:
  - &stamped {at: 1, status: {observedGeneration: 2}}
  - &new-spec {at: 8, between: {StrimziPodSet/brokers: {apiVersion: core.strimzi.io/v1, metadata: {generation: 2},
      status: {observedGeneration: 2, pods: 2, currentPods: 0, readyPods: 2}}}}
  # The operator restarts the nodes of another pool first.
  - &first-stopped {at: 120, owns: {StrimziPodSet/brokers/Pod/brokers-0: gone}}
  - {at: 121, owns: {StrimziPodSet/brokers/Pod/brokers-0: rolling},
      between: &first-replaced {StrimziPodSet/brokers: {status: {currentPods: 1, readyPods: 1}}}}
  - {at: 150, owns: {StrimziPodSet/brokers/Pod/brokers-0: ready},
      between: &all-ready {StrimziPodSet/brokers: {status: {readyPods: 2}}}}
  - {at: 210, owns: {StrimziPodSet/brokers/Pod/brokers-1: gone}}
  - {at: 211, owns: {StrimziPodSet/brokers/Pod/brokers-1: rolling},
      between: {StrimziPodSet/brokers: {status: {currentPods: 2, readyPods: 1}}}}
  - {at: 240, owns: {StrimziPodSet/brokers/Pod/brokers-1: ready}, between: *all-ready}
  is: Succeeded
  evidence: Status
- about: A pool has its generation long before its request turns out to fit no node
  object: *pool
  plainOwners: true
  owns: *brokers
  write: {spec: {resources: {requests: {memory: 8Ti}}}}
  steps:
  - *stamped
  - *new-spec
  - *first-stopped
  - {at: 121, owns: {StrimziPodSet/brokers/Pod/brokers-0: Unschedulable}, between: *first-replaced}
  is: Running
  says: Unschedulable
- about: The generation alone does not confirm an update of a pool
  object: *pool
  plainOwners: true
  owns: *brokers
  write: {spec: {template: {perPodService: {metadata: {labels: {team: a}}}}}}
  steps:
  - *stamped
  is: Succeeded
  evidence: Unconfirmed
- about: A new version takes half an hour to reach every broker
  object: &kafka {apiVersion: kafka.strimzi.io/v1, kind: Kafka, spec: {kafka: {version: 4.1.0}},
    status: {observedGeneration: 1, kafkaVersion: 4.1.0, conditions: [{type: Ready, status: "True"}]}}
  write: {spec: {kafka: {version: 4.2.0}}}
  steps:
  - {at: 1800, status: {observedGeneration: 2, kafkaVersion: 4.2.0}}
  is: Succeeded
  evidence: Generation
  within: 0
# The operator waits five minutes for a pod, and then replaces no other (KafkaRoller.java).
- about: An image with which the first broker does not start
  object: *kafka
  write: {spec: {kafka: {image: "kafka:missing"}}}
  steps:
  - {at: 320, status: {observedGeneration: 2, conditions: [{type: Ready, status: null},
      {type: NotReady, status: "True", reason: FatalProblem, message: Pod is unschedulable or is not starting}]}}
  is: Running
  says: is not starting
- about: More partitions succeed as soon as the status says so
  object: {apiVersion: kafka.strimzi.io/v1, kind: KafkaTopic, spec: {partitions: 3},
    status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}}
  write: {spec: {partitions: 6}}
  steps:
  - {at: 0.5, status: {observedGeneration: 2}}
  is: Succeeded
  evidence: Generation
  within: 0
