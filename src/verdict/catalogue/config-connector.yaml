project: Config Connector
version: "0196744082"
sources:
- GoogleCloudPlatform/k8s-config-connector/operator/pkg/apis/core/v1beta1/configconnectorcontext_types.go
- GoogleCloudPlatform/k8s-config-connector/pkg/controller/tf/controller.go
- GoogleCloudPlatform/k8s-config-connector/pkg/k8s/constants.go
rules:
# The rest of the status is in Google's words, where TERMINATED may be just as asked.
# The operator's own kinds have a flag in place of a condition.
# The controller waits for Google's operation, however long it takes, and Ready is Updating meanwhile (controller.go).
- group: "*.cnrm.cloud.google.com"
  kinds: ["*"]
  waiting: >-
    status.?conditions.orValue([]).exists(c,
    c.type == 'Ready' && c.status == 'False' && c.?reason.orValue('') == 'Updating')
  current: >-
    status.?healthy.orValue(false) == true ||
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
  quote: [status.errors.0]
deletion:
# By default the resource in Google Cloud is deleted with the object.
- group: "*.cnrm.cloud.google.com"
  kinds: ["*"]
  holdsData: true
# A grant that is dropped must be revoked.
- group: iam.cnrm.cloud.google.com
  kinds: [IAMPolicyMember]
  holdsData: false
---
- about: An instance that is switched off as asked
  is: Succeeded
  object:
    apiVersion: compute.cnrm.cloud.google.com/v1beta1
    kind: ComputeInstance
    spec: {desiredStatus: TERMINATED}
    status: {currentStatus: TERMINATED, conditions: [{type: Ready, status: "True", reason: UpToDate}]}
- about: The change is not seen yet
  is: Running
  object:
    apiVersion: compute.cnrm.cloud.google.com/v1beta1
    kind: ComputeInstance
    metadata: {generation: 2}
    status: {observedGeneration: 1, conditions: [{type: Ready, status: "True", reason: UpToDate}]}
- about: It waits for its network
  is: Running
  object:
    apiVersion: compute.cnrm.cloud.google.com/v1beta1
    kind: ComputeInstance
    status: {conditions: [{type: Ready, status: "False", reason: DependencyNotReady}]}
- about: A failed call is retried
  is: Running
  says: quota exceeded
  object:
    apiVersion: compute.cnrm.cloud.google.com/v1beta1
    kind: ComputeInstance
    status: {conditions: [{type: Ready, status: "False", reason: UpdateFailed, message: quota exceeded}]}
- about: A namespace that is set up
  is: Succeeded
  object: {apiVersion: core.cnrm.cloud.google.com/v1beta1, kind: ConfigConnectorContext, status: {healthy: true}}
- about: A namespace that is not
  is: Running
  says: wrong mode
  object:
    apiVersion: core.cnrm.cloud.google.com/v1beta1
    kind: ConfigConnectorContext
    status: {healthy: false, errors: [wrong mode]}
- about: Google is at work
  is: Running
  object:
    apiVersion: sql.cnrm.cloud.google.com/v1beta1
    kind: SQLInstance
    status: {conditions: [{type: Ready, status: "False", reason: Updating}]}
# The status is written before the change is applied, and again with the result (sync in controller.go).
- about: An update takes longer than the progress deadline
  object: &instance
    apiVersion: compute.cnrm.cloud.google.com/v1beta1
    kind: ComputeInstance
    spec: {machineType: e2-small}
    status: {observedGeneration: 1, conditions: [{type: Ready, status: "True", reason: UpToDate}]}
  write: &larger {spec: {machineType: e2-standard-32}}
  steps:
  - &applying {at: 1, status: {observedGeneration: 2, conditions: [{type: Ready, status: "False", reason: Updating}]}}
  - {at: 900, status: {conditions: [{type: Ready, status: "True", reason: UpToDate}]}}
  is: Succeeded
  evidence: Generation
- about: An update that Google refuses
  object: *instance
  write: *larger
  steps:
  - *applying
  - {at: 30, status: {conditions: [{type: Ready, status: "False", reason: UpdateFailed, message: quota exceeded}]}}
  is: Running
  says: quota exceeded
