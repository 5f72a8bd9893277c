project: JobSet
version: "01078527ec"
sources:
- kubernetes-sigs/jobset/api/jobset/v1alpha2/jobset_types.go
rules:
# StartupPolicyCompleted is not the end. Failed is a terminal state (jobset_types.go).
- group: jobset.x-k8s.io
  kinds: [JobSet]
  isTask: true
  failed: status.?conditions.orValue([]).exists(c, c.type == 'Failed' && c.status == 'True')
  current: status.?conditions.orValue([]).exists(c, c.type == 'Completed' && c.status == 'True')
---
- about: All its Jobs have started
  is: Running
  object: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet,
    status: {conditions: [{type: StartupPolicyCompleted, status: "True"}]}}
- about: Suspended
  is: Running
  object: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, spec: {suspend: true},
    status: {conditions: [{type: Suspended, status: "True"}]}}
- about: Done
  is: Succeeded
  object: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet,
    status: {terminalState: Completed, conditions: [{type: Completed, status: "True", reason: AllJobsCompleted}]}}
- about: Out of restarts
  is: Failed
  says: ReachedMaxRestarts
  object: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet,
    status: {terminalState: Failed, conditions: [{type: Failed, status: "True", reason: ReachedMaxRestarts}]}}
