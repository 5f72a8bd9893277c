project: Azure Service Operator
version: "06b73a2911"
sources:
- Azure/azure-service-operator/docs/hugo/content/guide/conditions.md
- Azure/azure-service-operator/v2/internal/reconcilers/arm/azure_generic_arm_reconciler_instance.go
- Azure/azure-service-operator/v2/pkg/genruntime/conditions/conditions.go
rules:
# The guide to conditions says that at severity Error the operator has given up until the user acts.
# The operator polls Azure's operation to its end, however long it takes, and Ready is Reconciling meanwhile. Under the
# policy `skip` it only reads the resource (azure_generic_arm_reconciler_instance.go).
- group: "*.azure.com"
  kinds: ["*"]
  waiting: >-
    status.?conditions.orValue([]).exists(c,
    c.?type.orValue('') == 'Ready' && c.status == 'False' && c.?reason.orValue('') == 'Reconciling')
  unconfirmed: metadata.?annotations[?'serviceoperator.azure.com/reconcile-policy'].orValue('') == 'skip'
  failed: >-
    status.?conditions.orValue([]).exists(c,
    c.?type.orValue('') == 'Ready' && c.status == 'False' && c.?severity.orValue('') == 'Error')
deletion:
# By default the resource in Azure is deleted with the object.
- group: "*.azure.com"
  kinds: ["*"]
  holdsData: true
# A grant that is dropped must be revoked.
- group: authorization.azure.com
  kinds: [RoleAssignment]
  holdsData: false
---
- about: A group that exists
  is: Succeeded
  object:
    apiVersion: resources.azure.com/v1api20200601
    kind: ResourceGroup
    status: {conditions: [{type: Ready, status: "True", reason: Succeeded}]}
- about: Azure is at work
  is: Running
  object:
    apiVersion: resources.azure.com/v1api20200601
    kind: ResourceGroup
    status: {conditions: [{type: Ready, status: "False", reason: Reconciling, severity: Info}]}
- about: A warning is retried
  is: Running
  object:
    apiVersion: resources.azure.com/v1api20200601
    kind: ResourceGroup
    status: {conditions: [{type: Ready, status: "False", reason: WaitingForOwner, severity: Warning}]}
- about: Azure refused it
  is: Failed
  says: LocationNotAvailable
  object:
    apiVersion: resources.azure.com/v1api20200601
    kind: ResourceGroup
    status: {conditions: [{type: Ready, status: "False", reason: LocationNotAvailableForResourceGroup,
      severity: Error}]}
- about: The refusal was of an earlier spec
  is: Running
  object:
    apiVersion: resources.azure.com/v1api20200601
    kind: ResourceGroup
    metadata: {generation: 2}
    status: {conditions: [{type: Ready, status: "False", reason: BadRequest, severity: Error, observedGeneration: 1}]}
# Ready turns False as the request is sent, and True when the poll is done (azure_generic_arm_reconciler_instance.go).
- about: An upgrade takes longer than the progress deadline
  object: &cluster
    apiVersion: containerservice.azure.com/v1api20240901
    kind: ManagedCluster
    spec: {kubernetesVersion: "1.33"}
    status: {conditions: [{type: Ready, status: "True", reason: Succeeded, observedGeneration: 1}]}
  write: &upgrade {spec: {kubernetesVersion: "1.34"}}
  steps:
  - &sent {at: 1,
    status: {conditions: [{type: Ready, status: "False", reason: Reconciling, severity: Info, observedGeneration: 2}]}}
  - {at: 900, status: {conditions: [{type: Ready, status: "True", reason: Succeeded, observedGeneration: 2}]}}
  is: Succeeded
  evidence: Generation
- about: Azure gives up an upgrade that it had accepted
  object: *cluster
  write: *upgrade
  steps:
  - *sent
  - {at: 200, status: {conditions: [{type: Ready, status: "False", reason: BadRequest,
    severity: Error, observedGeneration: 2}]}}
  is: Failed
  says: BadRequest
- about: An upgrade that is not sent to Azure
  object: *cluster
  write: {<<: *upgrade, metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: skip}}}
  steps: [{at: 1, status: {conditions: [{type: Ready, status: "True", reason: Succeeded, observedGeneration: 2}]}}]
  is: Succeeded
  evidence: Unconfirmed
