project: OpenTelemetry Operator
version: "be8944414a"
sources:
- open-telemetry/opentelemetry-operator/internal/controllers/common.go
- open-telemetry/opentelemetry-operator/internal/status/collector/collector.go
- open-telemetry/opentelemetry-operator/internal/status/collector/handle.go
- open-telemetry/opentelemetry-operator/internal/status/instrumentation/handle.go
- open-telemetry/opentelemetry-operator/internal/status/opampbridge/handle.go
- open-telemetry/opentelemetry-operator/internal/status/targetallocator/handle.go
rules:
- group: opentelemetry.io
  kinds: [Instrumentation]
  onWrite: true
# statusReplicas is the ready pods out of those that exist, not of those asked for. A sidecar has none, and nor has a
# DaemonSet in older releases. Ready, which newer ones write, says only that the workload was applied.
- group: opentelemetry.io
  kinds: [OpenTelemetryCollector]
  inProgress: >-
    spec.?managementState.orValue('') == 'unmanaged' ||
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status != 'True')
  current: >-
    spec.?mode.orValue('') == 'sidecar' ? has(status.version) :
    !has(status.scale) || !has(status.scale.statusReplicas) ?
    spec.?mode.orValue('') == 'daemonset' && has(status.image) :
    [status.scale.statusReplicas.split('/').map(n, int(n))].all(n, n[0] == n[1] && (
    spec.?mode.orValue('') == 'daemonset' ? n[1] > 0 :
    has(spec.autoscaler) ? n[1] >= spec.autoscaler.?minReplicas.orValue(1) && n[1] >= spec.?replicas.orValue(1) :
    n[1] == spec.?replicas.orValue(1)))
  quote: [status.scale.statusReplicas, spec.managementState]
# The operator writes a version once it has applied the workload, and says nothing of the pods.
# For an image of the user's own choice it writes no version, and so no status at all.
- group: opentelemetry.io
  kinds: [TargetAllocator, OpAMPBridge]
  awaitRefusal: true
  current: (has(status.version) || has(spec.image)) && spec.?managementState.orValue('') != 'unmanaged'
deletion:
# These store nothing. A collector is left out, since it can own the claims of its queues (statefulset.go).
- group: opentelemetry.io
  kinds: [Instrumentation, TargetAllocator, OpAMPBridge]
  holdsData: false
---
- about: All the pods asked for are ready
  is: Succeeded
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {mode: deployment, replicas: 2},
    status: {scale: {replicas: 2, statusReplicas: 2/2}}}
- about: The pods that exist are ready, but more are asked for
  is: Running
  says: 1/1
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {mode: statefulset, replicas: 3},
    status: {scale: {replicas: 1, statusReplicas: 1/1}, conditions: [{type: Ready, status: "True"}]}}
- about: Scaled to zero
  is: Succeeded
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {mode: deployment, replicas: 0},
    status: {scale: {statusReplicas: 0/0}}}
- about: An autoscaler's minimum is not reached
  is: Running
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector,
    spec: {mode: deployment, replicas: 1, autoscaler: {minReplicas: 2}}, status: {scale: {statusReplicas: 1/1}}}
- about: A DaemonSet that has not counted its nodes yet
  is: Running
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {mode: daemonset},
    status: {image: "otelcol:0.130.0", scale: {statusReplicas: 0/0}}}
- about: A DaemonSet with a ready pod on each node
  is: Succeeded
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {mode: daemonset, replicas: 1},
    status: {image: "otelcol:0.130.0", scale: {replicas: 5, statusReplicas: 5/5}}}
- about: Older releases give no counts for a DaemonSet
  is: Succeeded
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {mode: daemonset},
    status: {image: "otelcol:0.110.0", scale: {selector: app.kubernetes.io/name=logs-collector}}}
- about: A sidecar runs nothing of its own
  is: Succeeded
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {mode: sidecar},
    status: {version: 0.130.0}}
- about: A change to an unmanaged collector is not acted on
  is: Running
  says: unmanaged
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector,
    spec: {managementState: unmanaged, replicas: 1}, status: {scale: {statusReplicas: 1/1}}}
- about: The old pod is ready, but the change could not be applied
  is: Running
  says: ReconcileError
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {replicas: 1},
    status: {scale: {statusReplicas: 1/1}, conditions: [{type: Ready, status: "False", reason: ReconcileError}]}}
- about: A target allocator whose workload was applied
  is: Succeeded
  object: {apiVersion: opentelemetry.io/v1alpha1, kind: TargetAllocator, status: {version: 0.130.0}}
- about: Instrumentation is read when a pod is created
  is: Succeeded
  object: {apiVersion: opentelemetry.io/v1alpha1, kind: Instrumentation, spec: {propagators: [baggage]}}
# A collector controls its workload (common.go). The pass that updates it writes Ready for the new generation
# (collector/handle.go), with the workload's old counts (collector.go).
- about: A new configuration
  object: &collector {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector,
    spec: {mode: deployment, replicas: 1},
    status: {observedGeneration: 1, scale: {replicas: 1, statusReplicas: 1/1},
      conditions: [{type: Ready, status: "True", reason: Reconciled, observedGeneration: 1}]}}
  owns: {Deployment/collector: ready}
  write: {spec: {config: {exporters: {debug: {verbosity: detailed}}}}}
  steps:
  - {at: 0.2, owns: {Deployment/collector: rolling}, status: &stamped {observedGeneration: 2,
      conditions: [{type: Ready, status: "True", reason: Reconciled, observedGeneration: 2}]}}
  - {at: 0.5, status: {scale: {replicas: 2, statusReplicas: 1/2}}}
  - {at: 12, owns: {Deployment/collector: ready}}
  - {at: 12.2, status: {scale: {replicas: 1, statusReplicas: 1/1}}}
  is: Succeeded
  evidence: Generation
  within: 5
- about: The old counts are stamped with the generation of a configuration that the collector refuses
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {mode: daemonset},
    status: {observedGeneration: 1, scale: {replicas: 1, statusReplicas: 1/1},
      conditions: [{type: Ready, status: "True", reason: Reconciled, observedGeneration: 1}]}}
  owns: {DaemonSet/collector: ready}
  write: {spec: {config: {exporters: {unknown: {}}}}}
  steps:
  - {at: 0.2, owns: {DaemonSet/collector: rolling}, status: *stamped}
  - {at: 7, status: {scale: {statusReplicas: 0/1}}}
  - {at: 15, owns: {DaemonSet/collector: CrashLoopBackOff}}
  is: Running
  says: CrashLoopBackOff
- about: A new target allocator with its own image gets no status
  object: &allocator {apiVersion: opentelemetry.io/v1alpha1, kind: TargetAllocator, spec: {image: "allocator:1"}}
  steps:
  - {at: 0.2, owns: {Deployment/allocator: rolling}}
  - {at: 15, owns: {Deployment/allocator: ready}}
  is: Succeeded
- about: Only its pod shows that a target allocator's image does not exist
  object: *allocator
  owns: {Deployment/allocator: ready}
  write: {spec: {image: "allocator:missing"}}
  steps:
  - {at: 0.2, owns: {Deployment/allocator: rolling}}
  - {at: 8, owns: {Deployment/allocator: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
