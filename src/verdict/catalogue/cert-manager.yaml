project: cert-manager
version: "2d0d7f7f74"
sources:
- cert-manager/cert-manager/internal/controller/certificates/policies/policies.go
- cert-manager/cert-manager/pkg/apis/certmanager/v1/types_certificate.go
- cert-manager/cert-manager/pkg/apis/certmanager/v1/types_certificaterequest.go
- cert-manager/cert-manager/pkg/controller/certificates/issuing/issuing_controller.go
- cert-manager/cert-manager/pkg/controller/certificates/readiness/readiness_controller.go
- cert-manager/cert-manager/pkg/controller/certificates/trigger/trigger_controller.go
- cert-manager/cert-manager/pkg/controller/issuers/sync.go
rules:
# Only Issuing says why an issuance failed, and it is tried again later (issuing_controller.go). The status is not
# trusted at once, since Ready does not wait for the Secret's template or keystores (policies.go).
- group: cert-manager.io
  kinds: [Certificate]
  inProgress: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Issuing' && c.status == 'False') &&
    !status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
# The status is written once, after the issuer has been set up (sync.go).
- group: cert-manager.io
  kinds: [Issuer, ClusterIssuer]
  trustAtOnce: true
# types_certificaterequest.go calls a request one-shot, and Failed and Denied permanent.
- group: cert-manager.io
  kinds: [CertificateRequest]
  failed: >-
    status.?conditions.orValue([]).exists(c,
    c.type in ['Denied', 'InvalidRequest'] && c.status == 'True' ||
    c.type == 'Ready' && c.status == 'False' && c.?reason.orValue('') in ['Failed', 'Denied'])
deletion:
# A certificate can be issued again. Its Secret goes with it only under `--enable-certificate-owner-ref`.
- group: cert-manager.io
  kinds: [Certificate, CertificateRequest, Issuer, ClusterIssuer]
  holdsData: false
# The finalizer removes the record or route that answered the challenge.
- group: acme.cert-manager.io
  kinds: [Order, Challenge]
  holdsData: false
---
- about: A certificate that matches its spec
  is: Succeeded
  object: {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {generation: 1},
    status: {conditions: [{type: Ready, status: "True", reason: Ready, observedGeneration: 1}]}}
- about: Ready still describes the names from before the change
  is: Running
  object: {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {generation: 2},
    status: {conditions: [{type: Ready, status: "True", reason: Ready, observedGeneration: 1},
      {type: Issuing, status: "True", reason: RequestChanged, observedGeneration: 2}]}}
- about: A failed issuance is tried again after a delay
  is: Running
  object: {apiVersion: cert-manager.io/v1, kind: Certificate,
    status: {conditions: [{type: Ready, status: "False", reason: DoesNotExist},
      {type: Issuing, status: "False", reason: Failed}]}}
- about: An issuer that is set up
  is: Succeeded
  object: {apiVersion: cert-manager.io/v1, kind: ClusterIssuer, status: {conditions: [{type: Ready, status: "True"}]}}
- about: A request that is approved but not signed
  is: Running
  object: {apiVersion: cert-manager.io/v1, kind: CertificateRequest,
    status: {conditions: [{type: Approved, status: "True"}, {type: Ready, status: "False", reason: Pending}]}}
- about: A signed request
  is: Succeeded
  object: {apiVersion: cert-manager.io/v1, kind: CertificateRequest,
    status: {conditions: [{type: Approved, status: "True"}, {type: Ready, status: "True", reason: Issued}]}}
- about: A request that the issuer could not sign
  is: Failed
  says: the order is invalid
  object: {apiVersion: cert-manager.io/v1, kind: CertificateRequest,
    status: {conditions: [{type: Ready, status: "False", reason: Failed, message: the order is invalid}]}}
- about: A request that an approver denied
  is: Failed
  says: no wildcards
  object: {apiVersion: cert-manager.io/v1, kind: CertificateRequest,
    status: {conditions: [{type: Denied, status: "True", reason: policy.cert-manager.io, message: no wildcards}]}}
# One controller sets Issuing (trigger_controller.go), and another Ready (readiness_controller.go). A third stores the
# certificate and removes Issuing, or sets it to False (issuing_controller.go).
- about: A certificate gains a name
  object: &certificate
    apiVersion: cert-manager.io/v1
    kind: Certificate
    spec: {dnsNames: [example.com]}
    status: {revision: 1, conditions: [{type: Ready, status: "True", reason: Ready, observedGeneration: 1}]}
  write: &name {spec: {dnsNames: [example.com, www.example.com]}}
  steps:
  - &triggered {at: 0.1,
    status: {conditions: [{type: Issuing, status: "True", reason: RequestChanged, observedGeneration: 2}]}}
  - &outdated {at: 0.2,
    status: {conditions: [{type: Ready, status: "False", reason: RequestChanged, observedGeneration: 2}]}}
  - {at: 40, status: {revision: 2, conditions: [{type: Issuing, status: null}]}}
  - {at: 40.1, status: {conditions: [{type: Ready, status: "True", reason: Ready, observedGeneration: 2}]}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: A certificate gains a name that its issuer refuses
  object: *certificate
  write: *name
  steps:
  - *triggered
  - *outdated
  - at: 40
    status: {failedIssuanceAttempts: 1, conditions: [{type: Issuing, status: "False", reason: Failed,
      observedGeneration: 2, message: "rate limit reached"}]}
  is: Running
  says: rate limit
- about: An issuer takes another key
  object: {apiVersion: cert-manager.io/v1, kind: Issuer, spec: {ca: {secretName: old}},
    status: {conditions: [{type: Ready, status: "True", reason: KeyPairVerified, observedGeneration: 1}]}}
  write: {spec: {ca: {secretName: new}}}
  steps:
  - {at: 0.1, status: {conditions: [{type: Ready, status: "True", reason: KeyPairVerified, observedGeneration: 2}]}}
  is: Succeeded
  within: 0
