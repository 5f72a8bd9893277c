project: Tekton
version: "04e34363f4"
sources:
- tektoncd/pipeline/pkg/apis/pipeline/v1/pipelinerun_types.go
- tektoncd/triggers/pkg/apis/triggers/v1beta1/event_listener_types.go
- tektoncd/triggers/pkg/apis/triggers/v1beta1/trigger_binding_types.go
- tektoncd/triggers/pkg/reconciler/clusterinterceptor/clusterinterceptor.go
rules:
- group: tekton.dev
  kinds: [Task, Pipeline, StepAction]
  onWrite: true
- group: triggers.tekton.dev
  kinds: [Trigger, TriggerBinding, ClusterTriggerBinding, TriggerTemplate]
  onWrite: true
# Succeeded is Unknown until the run is over, and False sets its completion time (MarkFailed in pipelinerun_types.go).
- group: tekton.dev
  kinds: [PipelineRun, TaskRun, CustomRun]
  isTask: true
  failed: status.?conditions.orValue([]).exists(c, c.type == 'Succeeded' && c.status == 'False')
# Its controller reports nothing but the address.
- group: triggers.tekton.dev
  kinds: [Interceptor, ClusterInterceptor]
  current: status.?address.?url.orValue('') != ''
deletion:
# The claims that a run owns are its scratch space, made from a `volumeClaimTemplate` (pvchandler.go).
- group: tekton.dev
  kinds: [PipelineRun, TaskRun, CustomRun, Pipeline, Task, StepAction]
  holdsData: false
# These only start runs.
- group: triggers.tekton.dev
  kinds: ["*"]
  holdsData: false
---
- about: A pipeline is only data
  is: Succeeded
  object: {apiVersion: tekton.dev/v1, kind: Pipeline, spec: {tasks: [{name: build}]}}
- about: A run at work
  is: Running
  object: {apiVersion: tekton.dev/v1, kind: PipelineRun,
    status: {conditions: [{type: Succeeded, status: "Unknown", reason: Running}]}}
- about: A run that skipped some tasks
  is: Succeeded
  object: {apiVersion: tekton.dev/v1, kind: PipelineRun,
    status: {conditions: [{type: Succeeded, status: "True", reason: Completed}], skippedTasks: [{name: deploy}]}}
- about: A task that passed on its second try
  is: Succeeded
  object: {apiVersion: tekton.dev/v1, kind: TaskRun,
    status: {conditions: [{type: Succeeded, status: "True", reason: Succeeded}],
    retriesStatus: [{conditions: [{type: Succeeded, status: "False", reason: Failed}]}]}}
- about: A run that took too long
  is: Failed
  says: PipelineRunTimeout
  object: {apiVersion: tekton.dev/v1, kind: PipelineRun,
    status: {conditions: [{type: Succeeded, status: "False", reason: PipelineRunTimeout}]}}
- about: A binding is only data
  is: Succeeded
  object: {apiVersion: triggers.tekton.dev/v1beta1, kind: TriggerBinding, spec: {params: [{name: a, value: b}]}}
# Ready is already True while the new Deployment, which the listener controls, has no conditions to copy.
- about: A new listener whose pod cannot start
  object: {apiVersion: triggers.tekton.dev/v1beta1, kind: EventListener, spec: {serviceAccountName: ci}}
  steps:
  - at: 0.2
    owns: {Deployment/el-ci: rolling}
    status: {conditions: [{type: Deployment, status: "True"}, {type: Service, status: "True"},
      {type: Ready, status: "True"}]}
  - {at: 10, owns: {Deployment/el-ci: CrashLoopBackOff}}
  is: Running
  says: CrashLoopBackOff
- about: A listener that is up
  is: Succeeded
  object: {apiVersion: triggers.tekton.dev/v1beta1, kind: EventListener,
    status: {conditions: [{type: Available, status: "True", reason: MinimumReplicasAvailable},
    {type: Progressing, status: "True", reason: NewReplicaSetAvailable}, {type: Deployment, status: "True"},
    {type: Service, status: "True"}, {type: Ready, status: "True"}]}}
- about: An interceptor with an address
  is: Succeeded
  object: {apiVersion: triggers.tekton.dev/v1alpha1, kind: ClusterInterceptor,
    status: {address: {url: "https://cel.tekton.svc:8443"}}}
