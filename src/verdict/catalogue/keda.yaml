project: KEDA
version: "8b4f083ca8"
sources:
- kedacore/keda/apis/keda/v1alpha1/condition_types.go
- kedacore/keda/controllers/keda/hpa.go
- kedacore/keda/controllers/keda/scaledjob_controller.go
- kedacore/keda/controllers/keda/scaledobject_controller.go
- kedacore/keda/controllers/keda/triggerauthentication_controller.go
- kedacore/keda/pkg/fallback/fallback.go
- kedacore/keda/pkg/scaling/executor/scale_scaledobjects.go
rules:
- group: keda.sh
  kinds: [TriggerAuthentication, ClusterTriggerAuthentication]
  onWrite: true
# The status names no generation, and Ready stays True until a trigger is found to be broken. So only a pause can be
# confirmed. Paused is also True when only one direction is held, and then the spec is still acted on.
# triggersTypes is written before the triggers are built, and their metrics are listed after that (hpa.go).
# Ready is True before the triggers are first polled, which sets Active. With a fallback, a trigger that fails shows
# only in status.health at first (fallback.go).
- group: keda.sh
  kinds: [ScaledObject, ScaledJob]
  unconfirmed: >-
    [metadata.?annotations.orValue({})].all(a, !('autoscaling.keda.sh/paused-replicas' in a) &&
    a[?'autoscaling.keda.sh/paused'].orValue('false').lowerAscii() in ['false', 'f', '0'])
  current: >-
    [metadata.?annotations.orValue({})].all(a, [status.?conditions.orValue([])].all(said,
    said.exists(c, c.type == 'Ready' && c.status == 'True') && (
      kind == 'ScaledObject' && 'autoscaling.keda.sh/paused-replicas' in a ||
      !(a[?'autoscaling.keda.sh/paused'].orValue('false').lowerAscii() in ['false', 'f', '0'])
      ? said.exists(c, c.type == 'Paused' && c.status == 'True') &&
        (!has(status.pausedReplicaCount) ||
        a[?'autoscaling.keda.sh/paused-replicas'].orValue('') in ['', string(status.pausedReplicaCount)])
      : !said.exists(c, c.type == 'Fallback' && c.status == 'True' || c.type == 'HPAActive' && c.status == 'False' ||
          c.type == 'Active' && c.status == 'Unknown' && spec.?pollingInterval.orValue(30) <= 300 ||
          c.type == 'Paused' && c.status == 'True' &&
          !a.exists(k, k.startsWith('autoscaling.keda.sh/paused-scale-'))) &&
        !status.?health.orValue({}).exists(m, status.health[m].?status.orValue('') == 'Failing') &&
        (!has(status.triggersTypes) || spec.?triggers.orValue([]).all(t, t.type in status.triggersTypes.split(',')) &&
        (kind == 'ScaledJob' || size(spec.?triggers.orValue([])) <=
        size(status.?externalMetricNames.orValue([])) + size(status.?resourceMetricNames.orValue([])))))))
  quote: [status.triggersTypes, status.pausedReplicaCount]
deletion:
# The finalizers stop the scaling. The workload of a ScaledObject stays.
- group: keda.sh
  kinds: [ScaledObject, ScaledJob, TriggerAuthentication, ClusterTriggerAuthentication]
  holdsData: false
- group: eventing.keda.sh
  kinds: [CloudEventSource, ClusterCloudEventSource]
  holdsData: false
---
- about: Credentials are only data
  is: Succeeded
  object: {apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, spec: {podIdentity: {provider: aws}}}
- about: Idle, with its target at zero
  is: Succeeded
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject,
    status: {conditions: [{type: Ready, status: "True", reason: ScaledObjectReady}, {type: Active, status: "False"},
    {type: Fallback, status: "False"}, {type: Paused, status: "Unknown"}]}}
- about: Its target is not there yet
  is: Running
  says: ScaledObjectCheckFailed
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject,
    status: {conditions: [{type: Ready, status: "False", reason: ScaledObjectCheckFailed}]}}
- about: Its trigger cannot be read
  is: Running
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject,
    status: {conditions: [{type: Ready, status: "True"}, {type: Fallback, status: "True"}]}}
- about: Paused, as its annotation asks
  is: Succeeded
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject,
    metadata: {annotations: {autoscaling.keda.sh/paused: "true"}},
    status: {conditions: [{type: Ready, status: "True"}, {type: Paused, status: "True", reason: ScaledObjectPaused}]}}
- about: Only scaling in is paused
  is: Succeeded
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject,
    metadata: {annotations: {autoscaling.keda.sh/paused-scale-in: "true"}},
    status: {conditions: [{type: Ready, status: "True"}, {type: Paused, status: "True", reason: ScaledObjectPaused}]}}
- about: Ready to start Jobs
  is: Succeeded
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledJob,
    status: {conditions: [{type: Ready, status: "True"}, {type: Active, status: "False"}]}}
- about: Still paused, though its annotation is gone
  is: Running
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledJob,
    status: {conditions: [{type: Ready, status: "True"}, {type: Paused, status: "True", reason: ScaledJobPaused}]}}
- about: Paused at another count than its annotation now asks for
  is: Running
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject,
    metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "0"}},
    status: {pausedReplicaCount: 2, conditions: [{type: Ready, status: "True"}, {type: Paused, status: "True"}]}}
- about: Its trigger fails, but not yet often enough for the fallback
  is: Running
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject,
    status: {health: {s0-prometheus: {status: Failing, numberOfFailures: 1}},
    conditions: [{type: Ready, status: "True"}, {type: Fallback, status: "False"}]}}
# The controller writes the types of the triggers, then builds them and lists their metrics, and writes the conditions
# last (scaledobject_controller.go, hpa.go). It controls an autoscaler, and not the workload.
- about: A second trigger
  object: &scaler
    apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    spec: {triggers: [{type: cpu}]}
    status: {triggersTypes: cpu, resourceMetricNames: [cpu],
      conditions: [{type: Ready, status: "True", reason: ScaledObjectReady}, {type: Active, status: "True"},
      {type: Fallback, status: "False"}, {type: Paused, status: "False"}]}
  write: {spec: {triggers: [{type: cpu}, {type: kafka}]}}
  steps:
  - {at: 0.1, status: {triggersTypes: "cpu,kafka"}}
  - {at: 1, status: {externalMetricNames: [s1-kafka-orders]}}
  is: Succeeded
  evidence: Unconfirmed
- about: A second trigger whose brokers do not answer
  object: *scaler
  write: {spec: {triggers: [{type: cpu}, {type: kafka}]}}
  steps:
  - {at: 0.1, status: {triggersTypes: "cpu,kafka"}}
  - &refused
    at: 120
    status: {conditions: [{type: Active, status: Unknown, reason: UnknownState},
      {type: Ready, status: "False", reason: ScaledObjectCheckFailed, message: error creating kafka client}]}
  is: Running
  says: error creating kafka client
- about: A second trigger that can be built, and whose first poll fails
  object: *scaler
  write: {spec: {triggers: [{type: cpu}, {type: prometheus}]}}
  steps:
  - {at: 0.1, status: {triggersTypes: "cpu,prometheus"}}
  - {at: 0.2, status: {externalMetricNames: [s1-prometheus]}}
  - {at: 9, status: {conditions: [{type: Ready, status: Unknown, reason: PartialTriggerError}]}}
  is: Running
  says: PartialTriggerError
- about: A trigger is replaced by one that takes some seconds to be refused
  object: *scaler
  write: {spec: {triggers: [{type: kafka}]}}
  steps:
  - {at: 0.1, status: {triggersTypes: kafka}}
  - {<<: *refused, at: 15}
  is: Running
  says: error creating kafka client
# The conditions start as Unknown (condition_types.go). A poll that fails sets TriggerError (scale_scaledobjects.go).
- about: A new scaler is Ready until its first poll fails
  object: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {triggers: [{type: prometheus}]}}
  steps:
  - {at: 0.1, status: {conditions: [{type: Ready, status: Unknown}, {type: Active, status: Unknown}]}}
  - {at: 0.2, status: {triggersTypes: prometheus, externalMetricNames: [s0-prometheus]}}
  - {at: 0.3, status: {conditions: [{type: Ready, status: "True", reason: ScaledObjectReady}]}}
  - {at: 9, status: {conditions: [{type: Ready, status: "False", reason: TriggerError},
    {type: Active, status: "False"}]}}
  is: Running
  says: TriggerError
# handlePause sets Paused, scales the workload and records the count. It ends with Ready (scaledobject_controller.go).
- about: A pause by annotation
  object: *scaler
  write: {metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "0"}}}
  steps:
  - {at: 0.1, status: {conditions: [{type: Paused, status: "True", reason: ScaledObjectPaused}]}}
  - at: 0.3
    status: {pausedReplicaCount: 0,
      conditions: [{type: Ready, status: "True", reason: ScaledObjectReady, message: ScaledObject is paused}]}
  is: Succeeded
  evidence: Status
