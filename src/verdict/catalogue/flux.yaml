project: Flux
version: "0a7f66b0e3"
sources:
- fluxcd/helm-controller/internal/controller/helmrelease_controller.go
- fluxcd/helm-controller/internal/reconcile/atomic_release.go
- fluxcd/helm-controller/internal/reconcile/release.go
- fluxcd/image-automation-controller/api/v1/imageupdateautomation_types.go
- fluxcd/image-reflector-controller/api/v1/imagepolicy_types.go
- fluxcd/kustomize-controller/internal/controller/kustomization_controller.go
- fluxcd/notification-controller/api/v1beta3/alert_types.go
- fluxcd/notification-controller/internal/controller/receiver_controller.go
- fluxcd/source-controller/docs/spec/v1/helmrepositories.md
- fluxcd/source-controller/internal/reconcile/reconcile.go
rules:
- group: notification.toolkit.fluxcd.io
  kinds: [Alert, Provider]
  onWrite: true
# One of type oci is only data, and gets no status. Stalled lasts until the spec changes (helmrepositories.md).
- group: source.toolkit.fluxcd.io
  kinds: [HelmRepository]
  trustAtOnce: true
  failed: >-
    spec.?type.orValue('') != 'oci' &&
    status.?conditions.orValue([]).exists(c, c.type == 'Stalled' && c.status == 'True')
  current: >-
    spec.?type.orValue('') == 'oci' ||
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
# These write status.observedGeneration only when a run is over (reconcile.go, kustomization_controller.go).
- group: source.toolkit.fluxcd.io
  kinds: [GitRepository, OCIRepository, HelmChart, Bucket]
  trustAtOnce: true
- group: kustomize.toolkit.fluxcd.io
  kinds: [Kustomization]
  trustAtOnce: true
# So does a release. A Helm action has a timeout of its own (atomic_release.go). Only the first attempt counts as
# waiting, since retries may go on for ever.
- group: helm.toolkit.fluxcd.io
  kinds: [HelmRelease]
  trustAtOnce: true
  waiting: >-
    status.?failures.orValue(0) == 0 && status.?conditions.orValue([]).exists(c,
    c.type == 'Reconciling' && c.status == 'True' && c.?message.orValue('').startsWith("Running '"))
deletion:
# The release is uninstalled, with any claims in it.
- group: helm.toolkit.fluxcd.io
  kinds: [HelmRelease]
  holdsData: true
# With `prune`, all that it applied is deleted.
- group: kustomize.toolkit.fluxcd.io
  kinds: [Kustomization]
  holdsData: true
# The finalizer removes only the controller's downloaded copy, for a Bucket too (bucket_controller.go).
- group: source.toolkit.fluxcd.io
  kinds: [GitRepository, OCIRepository, HelmRepository, HelmChart, Bucket]
  holdsData: false
# The finalizers of these and the next only clear what the controller remembers.
- group: image.toolkit.fluxcd.io
  kinds: [ImageRepository, ImagePolicy, ImageUpdateAutomation]
  holdsData: false
- group: notification.toolkit.fluxcd.io
  kinds: [Alert, Provider, Receiver]
  holdsData: false
---
- about: An alert has no status
  is: Succeeded
  object: {apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Alert, spec: {providerRef: {name: chat}}}
- about: A receiver waits for its token
  is: Running
  object: {apiVersion: notification.toolkit.fluxcd.io/v1, kind: Receiver,
    status: {conditions: [{type: Ready, status: "False", reason: TokenNotFound}]}}
- about: An OCI Helm repository
  is: Succeeded
  object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, spec: {type: oci}, status: {}}
- about: An index was fetched
  is: Succeeded
  object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository,
    status: {conditions: [{type: Ready, status: "True", reason: Succeeded}]}}
- about: A URL that can never work
  is: Failed
  object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository,
    status: {conditions: [{type: Stalled, status: "True", reason: URLInvalid},
    {type: Ready, status: "False", reason: URLInvalid}]}}
- about: Applied
  is: Succeeded
  object: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {generation: 2},
    status: {observedGeneration: 2, conditions: [{type: Ready, status: "True", reason: ReconciliationSucceeded,
    observedGeneration: 2}]}}
- about: A failed build is retried
  is: Running
  object: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization,
    status: {conditions: [{type: Ready, status: "False", reason: BuildFailed}]}}
- about: Suspended, so the generation is observed but not acted on
  is: Running
  object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {generation: 3}, spec: {suspend: true},
    status: {observedGeneration: 3, conditions: [{type: Ready, status: "True", reason: UpgradeSucceeded,
    observedGeneration: 2}]}}
- about: A release is out of retries
  is: Failed
  object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease,
    status: {conditions: [{type: Stalled, status: "True", reason: RetriesExceeded},
    {type: Ready, status: "False", reason: UpgradeFailed}]}}
- about: A policy has chosen a tag
  is: Succeeded
  object: {apiVersion: image.toolkit.fluxcd.io/v1, kind: ImagePolicy,
    status: {latestRef: {name: web, tag: v2}, conditions: [{type: Ready, status: "True", reason: Succeeded}]}}
- about: A new automation has the status that its schema gives it
  is: Running
  object: {apiVersion: image.toolkit.fluxcd.io/v1, kind: ImageUpdateAutomation, metadata: {generation: 1},
    status: {observedGeneration: -1}}
- about: Helm is upgrading a release
  is: Running
  object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease,
    status: {conditions: [{type: Reconciling, status: "True", message: Running 'upgrade' action with timeout of 5m0s}]}}
# The conditions name the new generation from the start (helmrelease_controller.go, atomic_release.go), and Ready sums
# them up after each action (release.go). A release is not the owner of what it installs.
- about: An upgrade takes longer than the progress deadline, but not than its own timeout
  object: &release
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    spec: {timeout: 20m, values: {tag: v1}}
    status: {observedGeneration: 1,
      conditions: [{type: Ready, status: "True", reason: InstallSucceeded, observedGeneration: 1}]}
  write: {spec: {values: {tag: v2}}}
  steps:
  - &begun {at: 0.1, status: {conditions: [{type: Reconciling, status: "True", reason: Progressing,
    observedGeneration: 2, message: Fulfilling prerequisites}]}}
  - &upgrading
    at: 1
    status: {conditions: [{type: Ready, status: Unknown, reason: Progressing, observedGeneration: 2},
      {type: Reconciling, status: "True", reason: Progressing, observedGeneration: 2,
      message: Running 'upgrade' action with timeout of 20m0s}]}
  - {at: 900, status: {conditions: [{type: Ready, status: "True", reason: UpgradeSucceeded, observedGeneration: 2}]}}
  - {at: 900.5, status: {observedGeneration: 2, conditions: [{type: Reconciling, status: null}]}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: An upgrade fails, and has no retries
  object: *release
  write: {spec: {values: {tag: typo}}}
  steps:
  - *begun
  - *upgrading
  - at: 300
    status: {observedGeneration: 2, failures: 1, upgradeFailures: 1, conditions: [{type: Reconciling, status: null},
      {type: Ready, status: "False", reason: UpgradeFailed, observedGeneration: 2},
      {type: Stalled, status: "True", reason: RetriesExceeded, observedGeneration: 2,
      message: Failed to upgrade after 1 attempt(s)}]}
  is: Failed
  says: Failed to upgrade
# After a failure, status.observedGeneration stays as it was (finalizeStatus in kustomization_controller.go).
- about: A path that does not exist
  object: &applied {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {path: ./shop},
    status: {observedGeneration: 1,
    conditions: [{type: Ready, status: "True", reason: ReconciliationSucceeded, observedGeneration: 1}]}}
  write: {spec: {path: ./typo}}
  steps:
  - at: 0.1
    status: {conditions: [{type: Ready, status: Unknown, reason: Progressing, observedGeneration: 2},
      {type: Reconciling, status: "True", reason: Progressing, observedGeneration: 2}]}
  - at: 1
    status: {conditions: [{type: Reconciling, status: "True", reason: ProgressingWithRetry, observedGeneration: 2},
      {type: Ready, status: "False", reason: ArtifactFailed, observedGeneration: 2, message: path not found}]}
  is: Running
  says: path not found
- about: Another path, applied so quickly that only the result is seen
  object: *applied
  write: {spec: {path: ./store}}
  steps:
  - at: 0.3
    status: {observedGeneration: 2,
      conditions: [{type: Ready, status: "True", reason: ReconciliationSucceeded, observedGeneration: 2}]}
  is: Succeeded
  within: 0
