project: Istio
version: "173570d261"
sources:
- istio/api/extensions/v1alpha1/traffic_extension.proto
- istio/api/meta/v1alpha1/status.proto
- istio/istio.io/content/en/docs/reference/config/config-status/index.md
- istio/istio/pilot/pkg/model/service.go
- istio/istio/pilot/pkg/serviceregistry/ambient/policies.go
rules:
# Only the analyzer writes a status for these. It is off by default, and its findings are advice.
- group: networking.istio.io
  kinds: [VirtualService, DestinationRule, Gateway, Sidecar, EnvoyFilter, ProxyConfig, WorkloadGroup, WorkloadEntry]
  onWrite: true
- group: security.istio.io
  kinds: [PeerAuthentication, RequestAuthentication]
  onWrite: true
- group: telemetry.istio.io
  kinds: [Telemetry]
  onWrite: true
- group: extensions.istio.io
  kinds: [WasmPlugin, TrafficExtension]
  onWrite: true
# Only an ambient mesh reports on these two, so silence has to count as consent.
- group: networking.istio.io
  kinds: [ServiceEntry]
  awaitRefusal: true
  current: "!status.?conditions.orValue([]).exists(c, c.type == 'istio.io/WaypointBound' && c.status != 'True')"
# A policy that is enforced only in part is still True, with another reason.
- group: security.istio.io
  kinds: [AuthorizationPolicy]
  awaitRefusal: true
  current: >-
    status.?conditions.orValue([]).all(c, !(c.type in ['ZtunnelAccepted', 'WaypointAccepted']) ||
    c.status == 'True' && !(c.?reason.orValue('') in ['UnsupportedValue', 'PartiallyInvalid']))
deletion:
# The settings of the mesh are only their spec.
- group: networking.istio.io
  kinds: ["*"]
  holdsData: false
- group: security.istio.io
  kinds: ["*"]
  holdsData: false
- group: telemetry.istio.io
  kinds: ["*"]
  holdsData: false
- group: extensions.istio.io
  kinds: ["*"]
  holdsData: false
---
- about: A route gets no status
  is: Succeeded
  object: {apiVersion: networking.istio.io/v1, kind: VirtualService, spec: {hosts: [shop]}}
- about: Nor does a demand for mutual TLS
  is: Succeeded
  object: {apiVersion: security.istio.io/v1, kind: PeerAuthentication, spec: {mtls: {mode: STRICT}}}
- about: Nor do telemetry settings
  is: Succeeded
  object: {apiVersion: telemetry.istio.io/v1, kind: Telemetry}
- about: Nor does a plugin
  is: Succeeded
  object: {apiVersion: extensions.istio.io/v1alpha1, kind: WasmPlugin}
- about: An outside service in a mesh of sidecars
  is: Succeeded
  object: {apiVersion: networking.istio.io/v1, kind: ServiceEntry, spec: {hosts: [example.com]}}
- about: Its waypoint is not there yet
  is: Running
  object:
    apiVersion: networking.istio.io/v1
    kind: ServiceEntry
    status: {conditions: [{type: istio.io/WaypointBound, status: "False", reason: WaypointIsNotReady}]}
- about: A policy in a mesh of sidecars
  is: Succeeded
  object: {apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, spec: {action: DENY}}
- about: A policy that ztunnel enforces
  is: Succeeded
  object:
    apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {generation: 2}
    status: {conditions: [{type: ZtunnelAccepted, status: "True", reason: Accepted, observedGeneration: "2"}]}
- about: The acceptance is of the spec before
  is: Running
  object:
    apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {generation: 3}
    status: {conditions: [{type: ZtunnelAccepted, status: "True", reason: Accepted, observedGeneration: "2"}]}
- about: Its HTTP rules are left out
  is: Running
  says: HTTP attributes
  object:
    apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    status:
      conditions:
      - type: ZtunnelAccepted
        status: "True"
        reason: UnsupportedValue
        message: ztunnel does not support HTTP attributes
# Its definition has a status subresource (traffic_extension.proto).
- about: A new extension gets no status
  object: {apiVersion: extensions.istio.io/v1alpha1, kind: TrafficExtension, spec: {wasm: {url: "oci://filter:1"}}}
  steps: []
  is: Succeeded
  evidence: Write
# The condition is computed from the policy, and names its generation (policies.go, service.go).
- about: A policy is moved to another waypoint
  object: &policy
    apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    spec: {targetRefs: [{kind: Service, name: cart}]}
    status: {conditions: [{type: WaypointAccepted, status: "True", reason: Accepted, observedGeneration: "1"}]}
  write: {spec: {targetRefs: [{kind: Service, name: orders}]}}
  steps:
  - {at: 1, status: {conditions: [{type: WaypointAccepted, status: "True", reason: Accepted, observedGeneration: "2"}]}}
  is: Succeeded
  evidence: Generation
- about: A policy is moved to a Service that has no waypoint
  object: *policy
  write: {spec: {targetRefs: [{kind: Service, name: search}]}}
  steps:
  - at: 1
    status: {conditions: [{type: WaypointAccepted, status: "False", reason: AncestorNotBound, observedGeneration: "2",
      message: Service shop/search is not bound to a waypoint}]}
  is: Running
  says: not bound to a waypoint
