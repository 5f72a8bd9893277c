project: External Secrets Operator
version: "cc5bfbc223"
sources:
- external-secrets/external-secrets/apis/externalsecrets/v1/externalsecret_types.go
- external-secrets/external-secrets/apis/generators/v1alpha1/types_password.go
- external-secrets/external-secrets/pkg/controllers/clusterexternalsecret/util.go
- external-secrets/external-secrets/pkg/controllers/externalsecret/externalsecret_controller.go
- external-secrets/external-secrets/pkg/controllers/pushsecret/pushsecret_controller.go
- external-secrets/external-secrets/pkg/controllers/secretstore/common.go
- external-secrets/external-secrets/pkg/controllers/util/util.go
rules:
- group: generators.external-secrets.io
  kinds: ["*"]
  onWrite: true
# Ready names no generation, but syncedResourceVersion begins with it, and is written when the sync is over. A secret
# that is to be synced once keeps its own. Ready is also True when nothing was synced: when there is no target to merge
# into, or the provider has no data and the target is therefore deleted or retained (externalsecret_controller.go).
- group: external-secrets.io
  kinds: [ExternalSecret]
  trustAtOnce: true
  inProgress: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' &&
    (c.?reason.orValue('').matches('(Missing|Deleted)$') || c.?message.orValue('').startsWith('secret retained'))) ||
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True') &&
    has(status.syncedResourceVersion) &&
    int(status.syncedResourceVersion.split('-')[0]) < metadata.?generation.orValue(0) &&
    !spec.?target.?immutable.orValue(false) && spec.?refreshPolicy.orValue('') != 'CreatedOnce' &&
    (spec.?refreshPolicy.orValue('') == 'OnChange' || !spec.?refreshInterval.orValue('').matches('^(0[hms]?)+$'))
  quote: [status.syncedResourceVersion]
# The same, but every change is pushed.
- group: external-secrets.io
  kinds: [PushSecret]
  inProgress: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True') &&
    has(status.syncedResourceVersion) &&
    int(status.syncedResourceVersion.split('-')[0]) < metadata.?generation.orValue(0)
  quote: [status.syncedResourceVersion]
# Older releases leave PartiallyReady and NotReady True for good. The latest condition is put last (util.go).
- group: external-secrets.io
  kinds: [ClusterExternalSecret]
  current: status.?conditions.orValue([]).last().optMap(c, c.type == 'Ready' && c.status == 'True').orValue(false)
  quote: [status.conditions.last.type, status.conditions.last.message]
deletion:
# The Secret is a copy of what the provider holds. A PushSecret needs no entry, since it has a finalizer only if it
# deletes at the provider.
- group: external-secrets.io
  kinds: [ExternalSecret, ClusterExternalSecret]
  holdsData: false
---
- about: A secret that is synced at this generation
  is: Succeeded
  object: {apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {generation: 2},
    status: {syncedResourceVersion: 2-9f1c, conditions: [{type: Ready, status: "True", reason: SecretSynced}]}}
- about: Ready is from the sync before the change
  is: Running
  object: {apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {generation: 10},
    spec: {refreshInterval: 1h0m0s},
    status: {syncedResourceVersion: 9-9f1c, conditions: [{type: Ready, status: "True", reason: SecretSynced}]}}
- about: A secret that is to be created once is not synced again
  is: Succeeded
  object: {apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {generation: 2},
    spec: {refreshPolicy: CreatedOnce},
    status: {syncedResourceVersion: 1-9f1c, conditions: [{type: Ready, status: "True", reason: SecretSynced}]}}
- about: An error of the provider is retried
  is: Running
  says: SecretSyncedError
  object: {apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {generation: 2},
    status: {syncedResourceVersion: 1-9f1c, conditions: [{type: Ready, status: "False", reason: SecretSyncedError}]}}
- about: A change that is not pushed yet
  is: Running
  object: {apiVersion: external-secrets.io/v1alpha1, kind: PushSecret, metadata: {generation: 2},
    status: {syncedResourceVersion: 1-9f1c, conditions: [{type: Ready, status: "True", reason: Synced}]}}
- about: A store that was validated
  is: Succeeded
  object: {apiVersion: external-secrets.io/v1, kind: SecretStore,
    status: {capabilities: ReadWrite, conditions: [{type: Ready, status: "True", reason: Valid}]}}
- about: A store is validated again until its credentials work
  is: Running
  object: {apiVersion: external-secrets.io/v1, kind: ClusterSecretStore,
    status: {conditions: [{type: Ready, status: "False", reason: InvalidProviderConfig}]}}
- about: Every namespace has its ExternalSecret
  is: Succeeded
  object: {apiVersion: external-secrets.io/v1, kind: ClusterExternalSecret,
    status: {conditions: [{type: Ready, status: "True"}]}}
- about: A generator has no status
  is: Succeeded
  object: {apiVersion: generators.external-secrets.io/v1alpha1, kind: Password, spec: {length: 32}}
- about: Every namespace has the secret at last
  is: Succeeded
  object: {apiVersion: external-secrets.io/v1beta1, kind: ClusterExternalSecret,
    status: {conditions: [{type: NotReady, status: "True"}, {type: Ready, status: "True"}]}}
- about: No namespace takes the secret any more
  is: Running
  object: {apiVersion: external-secrets.io/v1beta1, kind: ClusterExternalSecret,
    status: {conditions: [{type: Ready, status: "True"}, {type: NotReady, status: "True"}]}}
- about: The provider has no data, so the secret was deleted
  is: Running
  says: secret deleted
  object: {apiVersion: external-secrets.io/v1, kind: ExternalSecret,
    status: {conditions: [{type: Ready, status: "True", reason: SecretDeleted,
    message: secret deleted due to DeletionPolicy=Delete}]}}
- about: The provider has no data, so the secret was left as it is
  is: Running
  says: secret retained
  object: {apiVersion: external-secrets.io/v1, kind: ExternalSecret,
    status: {conditions: [{type: Ready, status: "True", reason: SecretSynced,
    message: secret retained due to DeletionPolicy=Retain}]}}
- about: A target that is not a Secret was synced before the change
  is: Running
  object: {apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {generation: 2},
    status: {syncedResourceVersion: 1-9f1c, conditions: [{type: Ready, status: "True", reason: ResourceSynced}]}}
# The controller writes the status once, at the end of a sync. Only markAsDone writes the version
# (externalsecret_controller.go).
- about: Another key, from a provider that is slow to answer
  object: &secret
    apiVersion: external-secrets.io/v1
    kind: ExternalSecret
    spec: {refreshInterval: 1h, dataFrom: [{extract: {key: shop/old}}]}
    status: {syncedResourceVersion: 1-9f1c, conditions: [{type: Ready, status: "True", reason: SecretSynced}]}
  write: {spec: {dataFrom: [{extract: {key: shop/new}}]}}
  steps: [{at: 30, status: {syncedResourceVersion: 2-9f1c}}]
  is: Succeeded
  evidence: Status
  within: 0
- about: A key that the provider does not have
  object: *secret
  write: {spec: {dataFrom: [{extract: {key: shop/typo}}]}}
  steps:
  - at: 30
    event: UpdateFailed
    status: {conditions: [{type: Ready, status: "False", reason: SecretSyncedError,
      message: could not get secret data from provider}]}
  is: Running
  says: could not get secret data
- about: A merge into a Secret that does not exist ends Ready
  object: *secret
  write: {spec: {target: {name: absent, creationPolicy: Merge}}}
  steps:
  - at: 1
    status: {syncedResourceVersion: 2-9f1c, conditions: [{type: Ready, status: "True", reason: SecretMissing,
      message: secret will not be created due to CreationPolicy=Merge}]}
  is: Running
  says: will not be created
