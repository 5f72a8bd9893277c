project: Elastic Cloud on Kubernetes
version: "7b93383d8e"
sources:
- elastic/cloud-on-k8s/pkg/apis/elasticsearch/v1/status.go
- elastic/cloud-on-k8s/pkg/apis/logstash/v1alpha1/logstash_types.go
- elastic/cloud-on-k8s/pkg/apis/stackconfigpolicy/v1alpha1/stackconfigpolicy_types.go
- elastic/cloud-on-k8s/pkg/controller/agent/health.go
- elastic/cloud-on-k8s/pkg/controller/common/keystore/user_secret.go
- elastic/cloud-on-k8s/pkg/controller/common/pause_orchestration.go
- elastic/cloud-on-k8s/pkg/controller/common/reconciler/reconciler.go
- elastic/cloud-on-k8s/pkg/controller/common/status.go
- elastic/cloud-on-k8s/pkg/controller/elasticsearch/elasticsearch_controller.go
- elastic/cloud-on-k8s/pkg/controller/elasticsearch/nodespec/statefulset.go
- elastic/cloud-on-k8s/pkg/controller/elasticsearch/reconcile/state.go
- elastic/cloud-on-k8s/pkg/controller/kibana/controller.go
- elastic/cloud-on-k8s/pkg/controller/kibana/driver.go
rules:
# Invalid marks a spec that admission would have refused; elasticsearch_controller.go does not requeue it.
# It also marks a pod template that the API server calls invalid, which no retry mends.
# A single node stays yellow, since it has nowhere to put the replicas of its shards.
# availableNodes counts the ready pods (state.go). CEL has no sum, so eight node sets are added up.
# Moving the data off a node can take hours. If Elasticsearch cannot move it, the phase is Stalled instead.
- group: elasticsearch.k8s.elastic.co
  kinds: [Elasticsearch]
  waiting: >-
    status.?phase.orValue('') == 'MigratingData' || status.?conditions.orValue([]).exists(c,
    c.type == 'OrchestrationPaused' && c.status == 'True' && c.?message.orValue('').contains('changes are pending'))
  failed: status.?phase.orValue('') == 'Invalid'
  current: >-
    status.?phase.orValue('') == 'Ready' && (status.?health.orValue('') == 'green' ||
    status.?health.orValue('') == 'yellow' && status.?availableNodes.orValue(0) == 1) &&
    [spec.?nodeSets.orValue([]).map(s, s.?count.orValue(0)) + [0, 0, 0, 0, 0, 0, 0, 0]].all(n,
    status.?availableNodes.orValue(0) >= n[0] + n[1] + n[2] + n[3] + n[4] + n[5] + n[6] + n[7])
  quote: [status.health, status.availableNodes]
# Green means only that the Deployment is available, as it is throughout a rollout.
# The generation is written even if the reconciliation fails before it reaches the Deployment (kibana/controller.go),
# so only a rollout proves an update. While orchestration is paused, a condition says whether a change is held back.
- group: "*.k8s.elastic.co"
  kinds: [Kibana, ApmServer, EnterpriseSearch, ElasticMapsServer, PackageRegistry]
  waiting: &held-back >-
    status.?conditions.orValue([]).exists(c,
    c.type == 'OrchestrationPaused' && c.status == 'True' && c.?message.orValue('').contains('changes are pending'))
  current: >-
    status.?health.orValue('') == 'green' &&
    [status.?count.orValue(0), status.?availableNodes.orValue(0)].all(n, n == spec.?count.orValue(0)) &&
    (spec.?count.orValue(0) == 0 || status.?version.orValue('') == spec.?version.orValue('')) &&
    !status.exists(field, field.endsWith('ssociationStatus') && status[field] in ['Pending', 'Failed'])
  unconfirmed: "true"
  quote: [status.health, status.availableNodes, status.count, status.version, status.associationStatus,
    status.elasticsearchAssociationStatus]
# The same, but green counts ready pods of any version. status.version is the lowest that runs.
# Older releases give a Logstash no health.
- group: "*.k8s.elastic.co"
  kinds: [Agent, Beat, Logstash]
  waiting: *held-back
  current: >-
    status.?health.orValue(has(status.availableNodes) ? 'green' : '') == 'green' &&
    status.?availableNodes.orValue(0) >= status.?expectedNodes.orValue(0) &&
    status.?version.orValue('') == spec.?version.orValue('') &&
    !status.exists(field, field.endsWith('ssociationStatus') && status[field] in ['Pending', 'Failed'])
  unconfirmed: "true"
  quote: [status.health, status.availableNodes, status.expectedNodes, status.version]
deletion:
# By default its claims are deleted with it (`volumeClaimDeletePolicy`).
- group: elasticsearch.k8s.elastic.co
  kinds: [Elasticsearch]
  holdsData: true
# It owns the generated keys that its saved objects are encrypted with (kibana/config_settings.go).
- group: kibana.k8s.elastic.co
  kinds: [Kibana]
  holdsData: true
# The Secrets that these own hold settings that are rendered from the spec.
- group: "*.k8s.elastic.co"
  kinds: [Agent, Beat, ElasticMapsServer]
  holdsData: false
---
- about: A green cluster that is as its spec asks
  is: Succeeded
  object: {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
    status: {phase: Ready, health: green, availableNodes: 3}}
- about: A single node is yellow
  is: Succeeded
  object: {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
    status: {phase: Ready, health: yellow, availableNodes: 1}}
- about: A larger cluster is yellow while it recovers
  is: Running
  says: yellow
  object: {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
    status: {phase: Ready, health: yellow, availableNodes: 3}}
- about: A cluster is green while data leaves a node
  is: Running
  object: {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
    status: {phase: MigratingData, health: green, availableNodes: 4}}
- about: A cluster is green without one of its nodes
  is: Running
  says: availableNodes is 6
  object: {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
    spec: {nodeSets: [{name: hot, count: 6}, {name: cold, count: 1}]},
    status: {phase: Ready, health: green, availableNodes: 6}}
- about: A spec that the operator refused
  is: Failed
  object: {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, status: {phase: Invalid, health: unknown}}
- about: Kibana with all its pods
  is: Succeeded
  object: {apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, spec: {count: 1, version: 8.15.0},
    status: {health: green, count: 1, availableNodes: 1, version: 8.15.0, associationStatus: Established}}
- about: Kibana is green while its new pod starts
  is: Running
  object: {apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, spec: {count: 1, version: 8.15.0},
    status: {health: green, count: 2, availableNodes: 1, version: 8.15.0}}
- about: An agent on every node
  is: Succeeded
  object: {apiVersion: agent.k8s.elastic.co/v1alpha1, kind: Agent, spec: {version: 8.15.0},
    status: {health: green, expectedNodes: 3, availableNodes: 3, version: 8.15.0}}
- about: Some pods of a Beat have the old version
  is: Running
  object: {apiVersion: beat.k8s.elastic.co/v1beta1, kind: Beat, spec: {version: 8.15.0},
    status: {health: green, expectedNodes: 3, availableNodes: 3, version: 8.14.3}}
- about: A policy that has reached all its clusters
  is: Succeeded
  object: {apiVersion: stackconfigpolicy.k8s.elastic.co/v1alpha1, kind: StackConfigPolicy,
    status: {phase: Ready, ready: 2, resources: 2, readyCount: 2/2}}
- about: Kibana's old pod is green while its new Elasticsearch is not found
  is: Running
  says: Pending
  object: {apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, spec: {count: 1, version: 8.15.0},
    status: {health: green, count: 1, availableNodes: 1, version: 8.15.0, associationStatus: Pending}}
- about: A pause holds back a change to Kibana
  is: Running
  says: changes are pending
  object: {apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, spec: {count: 1, version: 8.15.0},
    status: {health: green, count: 1, availableNodes: 1, version: 8.15.0,
      conditions: [{type: OrchestrationPaused, status: "True", message: spec changes are pending}]}}
- about: A pause that holds nothing back
  is: Succeeded
  object: {apiVersion: agent.k8s.elastic.co/v1alpha1, kind: Agent, spec: {version: 8.15.0},
    status: {health: green, expectedNodes: 3, availableNodes: 3, version: 8.15.0,
      conditions: [{type: OrchestrationPaused, status: "True", message: no pending spec changes detected}]}}
# Kibana controls a Deployment (reconciler.go). The pass that updates it copies its old counts (kibana/driver.go), and
# writes them with the new generation (kibana/controller.go).
- about: New settings for Kibana
  object: &kibana {apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, spec: {count: 1, version: 8.15.0},
    status: {observedGeneration: 1, health: green, count: 1, availableNodes: 1, version: 8.15.0}}
  owns: {Deployment/kb: ready}
  write: {spec: {config: {logging.root.level: debug}}}
  steps:
  - &old-counts {at: 0.3, owns: {Deployment/kb: rolling}, status: {observedGeneration: 2}}
  - &new-pod {at: 0.6, status: {count: 2}}
  - {at: 50, owns: {Deployment/kb: ready}}
  - {at: 50.3, status: {count: 1}}
  is: Succeeded
  evidence: Status
  within: 5
- about: Kibana's old counts are stamped with the generation of an image that does not exist
  object: *kibana
  owns: {Deployment/kb: ready}
  write: {spec: {image: "kibana:missing"}}
  steps:
  - *old-counts
  - *new-pod
  - {at: 8, owns: {Deployment/kb: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
# A missing key fails each pass before the Deployment (user_secret.go). Only an Event says so (kibana/controller.go).
- about: Kibana is green for the generation of a secure setting that does not exist
  object: *kibana
  owns: {Deployment/kb: ready}
  write: {spec: {secureSettings: [{secretName: keys, entries: [{key: missing}]}]}}
  steps:
  - {at: 0.3, status: {observedGeneration: 2}, warning: ReconciliationError}
  - {at: 0.6, warning: ReconciliationError}
  - {at: 1, warning: ReconciliationError}
  is: Running
  says: ReconciliationError
# A change to the Service starts no rollout, so its status is the same as after that failure.
- about: The generation alone does not confirm an update of Kibana
  object: *kibana
  owns: {Deployment/kb: ready}
  write: {spec: {http: {service: {spec: {type: NodePort}}}}}
  steps:
  - {at: 0.3, status: {observedGeneration: 2}}
  is: Succeeded
  evidence: Unconfirmed
# Elasticsearch controls a StatefulSet for each node set, and deletes the old pods itself (nodespec/statefulset.go).
# The phase is worked out anew for each generation (state.go), and is ApplyingChanges while any work is left
# (elasticsearch_controller.go).
- about: A new version of Elasticsearch
  object: &elasticsearch {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
    spec: {version: 8.15.0, nodeSets: [{name: default, count: 3}]},
    status: {observedGeneration: 1, phase: Ready, health: green, availableNodes: 3}}
  owns: {StatefulSet/es-default: ready}
  write: {spec: {version: 8.16.0}}
  steps:
  - &applying {at: 1, owns: {StatefulSet/es-default: outdated}, status: {observedGeneration: 2, phase: ApplyingChanges}}
  - &node-down {at: 60, owns: {StatefulSet/es-default: rolling}, status: {health: yellow, availableNodes: 2}}
  - {at: 400, owns: {StatefulSet/es-default: ready}, status: {availableNodes: 3}}
  - {at: 420, status: {phase: Ready, health: green}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: A version of Elasticsearch that does not exist
  object: *elasticsearch
  owns: {StatefulSet/es-default: ready}
  write: {spec: {version: 8.99.0}}
  steps:
  - *applying
  - *node-down
  - {at: 70, owns: {StatefulSet/es-default: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
- about: Moving the data off a node takes an hour
  object: *elasticsearch
  owns: {StatefulSet/es-default: ready}
  write: {spec: {nodeSets: [{name: default, count: 2}]}}
  steps:
  - {at: 1, status: {observedGeneration: 2, phase: MigratingData}}
  - {at: 3600, status: {phase: ApplyingChanges}}
  - {at: 3660, status: {phase: Ready, availableNodes: 2}}
  is: Succeeded
