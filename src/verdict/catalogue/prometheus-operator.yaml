project: Prometheus Operator
version: "6adcebc507"
sources:
- prometheus-operator/prometheus-operator/pkg/operator/resource_reconciler.go
- prometheus-operator/prometheus-operator/pkg/operator/statefulset_reporter.go
- prometheus-operator/prometheus-operator/pkg/operator/status.go
- prometheus-operator/prometheus-operator/pkg/prometheus/operator.go
- prometheus-operator/prometheus-operator/pkg/prometheus/server/statefulset.go
rules:
# While it is paused its conditions still name the latest generation.
- group: monitoring.coreos.com
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  waiting: spec.?paused.orValue(false)
  suspended: status.?paused.orValue(false)
  quote: [spec.paused]
# These get a status only with the feature gate StatusForConfigurationResources, so having none is fine.
- group: monitoring.coreos.com
  kinds: [ServiceMonitor, PodMonitor, PrometheusRule, Probe, ScrapeConfig, AlertmanagerConfig]
  awaitRefusal: true
  current: >-
    status.?bindings.orValue([]).all(b, b.?conditions.orValue([]).all(c, c.type != 'Accepted' ||
    c.status == 'True' && c.?observedGeneration.orValue(0) >= metadata.?generation.orValue(0)))
  quote: [status.bindings.0.conditions.0.message]
deletion:
# These are only their spec. The servers are left out, since they can own their claims (statefulset.go).
- group: monitoring.coreos.com
  kinds: [ServiceMonitor, PodMonitor, Probe, ScrapeConfig, PrometheusRule, AlertmanagerConfig]
  holdsData: false
---
- about: Both shards are up to date
  is: Succeeded
  object: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, spec: {replicas: 2, shards: 2},
    status: {replicas: 4, updatedReplicas: 4, availableReplicas: 4,
      conditions: [{type: Available, status: "True"}, {type: Reconciled, status: "True", reason: NoSelectedResources}]}}
- about: It is available, but one shard has the old pods
  is: Running
  object: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, spec: {replicas: 2, shards: 2},
    status: {replicas: 4, updatedReplicas: 2, availableReplicas: 4,
      conditions: [{type: Available, status: "True"}, {type: Reconciled, status: "True"}]}}
- about: Scaled to zero
  is: Succeeded
  object: {apiVersion: monitoring.coreos.com/v1, kind: Alertmanager, spec: {replicas: 0},
    status: {replicas: 0, updatedReplicas: 0, availableReplicas: 0,
      conditions: [{type: Available, status: "True"}, {type: Reconciled, status: "True"}]}}
- about: Some pods are not ready
  is: Running
  object: {apiVersion: monitoring.coreos.com/v1, kind: ThanosRuler,
    status: {conditions: [{type: Available, status: Degraded, reason: SomePodsNotReady},
      {type: Reconciled, status: "True"}]}}
- about: A change to a paused server is not acted on
  is: Running
  says: spec.paused
  object: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {generation: 2}, spec: {paused: true},
    status: {paused: true, conditions: [{type: Available, status: "True", observedGeneration: 2},
      {type: Reconciled, status: "True", observedGeneration: 2}]}}
- about: By default a monitor has no status
  is: Succeeded
  object: {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, spec: {endpoints: [{port: web}]}}
- about: A server has accepted the monitor
  is: Succeeded
  object: {apiVersion: monitoring.coreos.com/v1, kind: PodMonitor, metadata: {generation: 2},
    status: {bindings: [{name: main, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}]}}
- about: A server rejects the monitor until its Secret exists
  is: Running
  says: secret not found
  object: {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor,
    status: {bindings: [{name: main, conditions: [{type: Accepted, status: "False", message: secret not found}]}]}}
# A server controls a StatefulSet for each shard (server/statefulset.go). Its status is written straight after the sync
# (resource_reconciler.go), from a cached StatefulSet (prometheus/operator.go). Until that names the new revision, the
# old pods count as updated (statefulset_reporter.go).
- about: A new version
  object: &server {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, spec: {replicas: 2, version: v3.4.0},
    status: {paused: false, replicas: 2, updatedReplicas: 2, availableReplicas: 2, unavailableReplicas: 0,
      conditions: [{type: Available, status: "True", observedGeneration: 1},
        {type: Reconciled, status: "True", observedGeneration: 1}]}}
  owns: {StatefulSet/prometheus-main: ready}
  write: {spec: {version: v3.5.0}}
  steps:
  - &old-counts {at: 0.2, owns: {StatefulSet/prometheus-main: rolling},
      status: {conditions: [{type: Available, status: "True", observedGeneration: 2},
        {type: Reconciled, status: "True", observedGeneration: 2}]}}
  - &new-revision {at: 1, status: {updatedReplicas: 0}}
  - &first-pod {at: 4, status: {updatedReplicas: 1, availableReplicas: 1, unavailableReplicas: 1,
      conditions: [{type: Available, status: Degraded, reason: SomePodsNotReady, observedGeneration: 2}]}}
  - {at: 40, status: {availableReplicas: 2, unavailableReplicas: 0,
      conditions: [{type: Available, status: "True", observedGeneration: 2}]}}
  - {at: 44, status: {updatedReplicas: 2, availableReplicas: 1, unavailableReplicas: 1,
      conditions: [{type: Available, status: Degraded, reason: SomePodsNotReady, observedGeneration: 2}]}}
  - {at: 80, owns: {StatefulSet/prometheus-main: ready}}
  - {at: 80.2, status: {availableReplicas: 2, unavailableReplicas: 0,
      conditions: [{type: Available, status: "True", observedGeneration: 2}]}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: The old pods count as updated to an image that does not exist
  object: *server
  owns: {StatefulSet/prometheus-main: ready}
  write: {spec: {image: "prometheus:missing"}}
  steps:
  - *old-counts
  - *new-revision
  - *first-pod
  - {at: 10, owns: {StatefulSet/prometheus-main: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
- about: A pause succeeds once the status shows it
  object: *server
  owns: {StatefulSet/prometheus-main: ready}
  write: {spec: {paused: true}}
  steps:
  - {at: 1, status: {paused: true, conditions: [{type: Available, status: "True", observedGeneration: 2},
      {type: Reconciled, status: "True", observedGeneration: 2}]}}
  is: Succeeded
