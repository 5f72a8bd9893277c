project: Knative
version: "98e5ef90aa"
sources:
- knative/eventing/pkg/apis/eventing/v1/trigger_lifecycle.go
- knative/serving/pkg/apis/serving/v1/configuration_lifecycle.go
- knative/serving/pkg/apis/serving/v1/service_lifecycle.go
- knative/serving/pkg/reconciler/configuration/configuration.go
- knative/serving/pkg/reconciler/revision/reconcile_resources.go
- knative/serving/pkg/reconciler/revision/resources/deploy.go
- knative/serving/pkg/reconciler/service/service.go
rules:
# A revision name that is taken is not retried (configuration.go). RevisionFailed follows the revision, and may pass.
# Ready turns Unknown with each new generation, until the configuration and the route have caught up (service.go).
- group: serving.knative.dev
  kinds: [Service]
  trustAtOnce: true
  failed: >-
    status.?conditions.orValue([]).exists(c, c.type == 'RoutesReady' && c.?reason.orValue('') == 'RevisionNameTaken')
deletion:
# The finalizers take labels off Revisions and free a domain name. None of these makes a volume claim.
- group: serving.knative.dev
  kinds: [Service, Configuration, Revision, Route, DomainMapping]
  holdsData: false
# These only send events on.
- group: sources.knative.dev
  kinds: [ApiServerSource, ContainerSource, PingSource, SinkBinding]
  holdsData: false
# The topic or queue behind it can be deleted with it, with the events that are not yet delivered.
- group: eventing.knative.dev
  kinds: [Broker, KafkaSink]
  holdsData: true
- group: messaging.knative.dev
  kinds: ["*Channel"]
  holdsData: true
# The finalizer takes the subscriber off the channel, which stays.
- group: messaging.knative.dev
  kinds: [Subscription]
  holdsData: false
---
- about: Serving its latest revision
  is: Succeeded
  object: {apiVersion: serving.knative.dev/v1, kind: Service,
    status: {conditions: [{type: ConfigurationsReady, status: "True"}, {type: Ready, status: "True"},
    {type: RoutesReady, status: "True"}]}}
- about: Ready describes the previous spec
  is: Running
  object: {apiVersion: serving.knative.dev/v1, kind: Service, metadata: {generation: 2},
    status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}}
- about: Traffic has yet to move
  is: Running
  object: {apiVersion: serving.knative.dev/v1, kind: Service,
    status: {conditions: [{type: ConfigurationsReady, status: "True"},
    {type: Ready, status: "Unknown", reason: TrafficNotMigrated}]}}
- about: Its revision is failing
  is: Running
  object: {apiVersion: serving.knative.dev/v1, kind: Configuration,
    status: {conditions: [{type: Ready, status: "False", reason: RevisionFailed}]}}
- about: The template changed but kept its name
  is: Failed
  object: {apiVersion: serving.knative.dev/v1, kind: Service,
    status: {conditions: [{type: Ready, status: "False", reason: RevisionNameTaken},
    {type: RoutesReady, status: "False", reason: RevisionNameTaken}]}}
- about: A trigger with no dead letter sink
  is: Succeeded
  object: {apiVersion: eventing.knative.dev/v1, kind: Trigger,
    status: {conditions: [{type: Ready, status: "True"},
    {type: DeadLetterSinkResolved, status: "True", reason: DeadLetterSinkNotConfigured}]}}
- about: A trigger waits for its broker
  is: Running
  object: {apiVersion: eventing.knative.dev/v1, kind: Trigger,
    status: {conditions: [{type: BrokerReady, status: "Unknown", reason: BrokerNotConfigured},
    {type: Ready, status: "Unknown", reason: BrokerNotConfigured}]}}
# A Service controls a Configuration (service.go), which controls a Revision for each template (configuration.go), and
# each of those controls a Deployment (deploy.go). Old revisions stay.
- about: A new revision, beside an old one that stays broken
  object:
    apiVersion: serving.knative.dev/v1
    kind: Service
    spec: {template: {spec: {containers: [{image: "web:broken"}]}}}
    status: {observedGeneration: 1, conditions: [{type: ConfigurationsReady, status: "False", reason: RevisionFailed},
      {type: Ready, status: "False", reason: RevisionFailed}, {type: RoutesReady, status: "True"}]}
  owns: {Configuration/web/Revision/r1/Deployment/r1: ready,
    Configuration/web/Revision/r2/Deployment/r2: CrashLoopBackOff}
  write: &image {spec: {template: {spec: {containers: [{image: "web:3"}]}}}}
  steps:
  - &seen
    at: 0.1
    status: {observedGeneration: 2, conditions: [{type: ConfigurationsReady, status: Unknown, reason: OutOfDate},
      {type: Ready, status: Unknown, reason: OutOfDate}]}
  - &deployed {at: 1, owns: {Configuration/web/Revision/r3/Deployment/r3: rolling}}
  - {at: 15, owns: {Configuration/web/Revision/r3/Deployment/r3: ready}}
  - at: 16
    status: {conditions: [{type: ConfigurationsReady, status: "True"},
      {type: Ready, status: Unknown, reason: TrafficNotMigrated},
      {type: RoutesReady, status: Unknown, reason: TrafficNotMigrated}]}
  - {at: 18, status: {conditions: [{type: Ready, status: "True"}, {type: RoutesReady, status: "True"}]}}
  is: Succeeded
  evidence: Generation
  within: 0
# A revision reports a container that waits only once its Deployment has timed out (reconcile_resources.go).
- about: A new revision whose image the node cannot pull
  object:
    apiVersion: serving.knative.dev/v1
    kind: Service
    spec: {template: {spec: {containers: [{image: "web:1"}]}}}
    status: {observedGeneration: 1, conditions: [{type: ConfigurationsReady, status: "True"},
      {type: Ready, status: "True"}, {type: RoutesReady, status: "True"}]}
  owns: {Configuration/web/Revision/r1/Deployment/r1: ready}
  write: *image
  steps: [*seen, *deployed, {at: 5, owns: {Configuration/web/Revision/r3/Deployment/r3: ImagePullBackOff}}]
  is: Running
  says: ImagePullBackOff
