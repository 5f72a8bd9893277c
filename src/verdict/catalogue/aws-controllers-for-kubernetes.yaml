project: AWS Controllers for Kubernetes
version: "95428e7b79"
sources:
- aws-controllers-k8s/code-generator/pkg/generate/code/synced.go
- aws-controllers-k8s/rds-controller/templates/hooks/db_instance/sdk_read_many_post_set_output.go.tpl
- aws-controllers-k8s/rds-controller/templates/hooks/db_instance/sdk_update_post_set_output.go.tpl
- aws-controllers-k8s/runtime/apis/core/v1alpha1/conditions.go
- aws-controllers-k8s/runtime/pkg/condition/condition.go
- aws-controllers-k8s/runtime/pkg/runtime/reconciler.go
rules:
# The rest of the status is in AWS's words, where a rule that is DISABLED may be just as asked.
# The API says that after ACK.Terminal nothing is synced until the spec changes.
# A kind that has no test of its own counts as synced once AWS has accepted the call (reconciler.go, synced.go).
# RDS is also synced while it lists the new values as pending. AWS may take any time to finish what it has begun.
- group: "*.services.k8s.aws"
  kinds: ["*"]
  unconfirmed: "true"
  waiting: >-
    status.?conditions.orValue([]).exists(c, c.type == 'ACK.ResourceSynced' && c.status != 'True') &&
    !status.conditions.exists(c, c.type in ['ACK.Terminal', 'ACK.Recoverable'] && c.status == 'True') &&
    status.exists(field, type(status[field]) == string &&
    status[field].lowerAscii() in ['creating', 'modifying', 'updating', 'upgrading'])
  inProgress: apiVersion.startsWith('rds.') && size(status.?pendingModifiedValues.orValue({})) > 0
  failed: status.?conditions.orValue([]).exists(c, c.type == 'ACK.Terminal' && c.status == 'True')
  current: >-
    status.?conditions.orValue([]).exists(c, c.type in ['ACK.ResourceSynced', 'Ready']) &&
    status.conditions.all(c, c.type in ['ACK.ResourceSynced', 'Ready'] ? c.status == 'True'
    : c.type != 'ACK.Recoverable' || c.status != 'True')
deletion:
# By default the resource in AWS is deleted with the object.
- group: "*.services.k8s.aws"
  kinds: ["*"]
  holdsData: true
---
- about: A database that is in sync
  is: Succeeded
  object:
    apiVersion: rds.services.k8s.aws/v1alpha1
    kind: DBInstance
    status: {dbInstanceStatus: available, conditions: [{type: ACK.ResourceSynced, status: "True"},
      {type: Ready, status: "True"}]}
- about: Just created
  is: Running
  object: {apiVersion: rds.services.k8s.aws/v1alpha1, kind: DBInstance}
- about: AWS is at work
  is: Running
  object:
    apiVersion: rds.services.k8s.aws/v1alpha1
    kind: DBInstance
    status: {dbInstanceStatus: modifying, conditions: [{type: ACK.ResourceSynced, status: "False"}]}
- about: Missing rights can be granted
  is: Running
  says: AccessDenied
  object:
    apiVersion: rds.services.k8s.aws/v1alpha1
    kind: DBInstance
    status: {conditions: [{type: ACK.Recoverable, status: "True", message: AccessDenied},
      {type: ACK.ResourceSynced, status: "Unknown"}]}
- about: AWS refused the spec, which older releases count as synced
  is: Failed
  says: InvalidParameterValue
  object:
    apiVersion: rds.services.k8s.aws/v1alpha1
    kind: DBInstance
    status: {conditions: [{type: ACK.Terminal, status: "True", message: InvalidParameterValue},
      {type: ACK.ResourceSynced, status: "True"}]}
- about: AWS has yet to begin a modification
  is: Running
  object:
    apiVersion: rds.services.k8s.aws/v1alpha1
    kind: DBInstance
    status: {dbInstanceStatus: available, pendingModifiedValues: {dbInstanceClass: db.t4g.large},
      conditions: [{type: ACK.ResourceSynced, status: "True"}]}
# Each pass clears the conditions and writes them again with the present time, and with no generation (reconciler.go,
# condition.go).
- about: An update that AWS has accepted, and may still be carrying out
  object: &queue
    apiVersion: sqs.services.k8s.aws/v1alpha1
    kind: Queue
    spec: {delaySeconds: "0"}
    status: {conditions: [{type: ACK.ResourceSynced, status: "True", lastTransitionTime: "2026-01-05T10:00:00Z"}]}
  write: {spec: {delaySeconds: "30"}}
  steps:
  - {at: 1, status: {conditions: [{type: ACK.ResourceSynced, status: "True",
    lastTransitionTime: "2026-01-05T11:00:00Z"}]}}
  is: Succeeded
  evidence: Unconfirmed
- about: An update that AWS refuses
  object: *queue
  write: {spec: {delaySeconds: "9000"}}
  steps:
  - at: 1
    status: {conditions: [{type: ACK.Terminal, status: "True", message: InvalidAttributeValue},
      {type: ACK.ResourceSynced, status: "False"}]}
  is: Failed
  says: InvalidAttributeValue
# An update of an instance ends in a requeue (sdk_update_post_set_output.go.tpl). From then on it is synced whenever it
# is available, with its pending values taken for real ones (sdk_read_many_post_set_output.go.tpl).
- about: A larger instance, which AWS begins late and finishes after the progress deadline
  object: {apiVersion: rds.services.k8s.aws/v1alpha1, kind: DBInstance, spec: {dbInstanceClass: db.t4g.small},
    status: {dbInstanceStatus: available, conditions: [{type: ACK.ResourceSynced, status: "True"}]}}
  write: {spec: {dbInstanceClass: db.t4g.large}}
  steps:
  - at: 1
    status: {pendingModifiedValues: {dbInstanceClass: db.t4g.large},
      conditions: [{type: ACK.ResourceSynced, status: Unknown}]}
  - {at: 31, status: {conditions: [{type: ACK.ResourceSynced, status: "True"}]}}
  - {at: 90, status: {dbInstanceStatus: modifying, conditions: [{type: ACK.ResourceSynced, status: "False"}]}}
  - at: 900
    status: {dbInstanceStatus: available, pendingModifiedValues: null,
      conditions: [{type: ACK.ResourceSynced, status: "True"}]}
  is: Succeeded
