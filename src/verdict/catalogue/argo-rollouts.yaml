project: Argo Rollouts
version: "9f8d111d8f"
sources:
- argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1/analysis_types.go
- argoproj/argo-rollouts/pkg/kubectl-argo-rollouts/cmd/abort/abort.go
- argoproj/argo-rollouts/rollout/canary.go
- argoproj/argo-rollouts/rollout/sync.go
- argoproj/argo-rollouts/utils/annotations/annotations.go
- argoproj/argo-rollouts/utils/rollout/rolloututil.go
rules:
- group: argoproj.io
  kinds: [AnalysisTemplate, ClusterAnalysisTemplate]
  onWrite: true
# The workload behind a workloadRef has a generation of its own, which the controller copies to an annotation.
# An abort lasts until someone retries or changes the template (abort.go). Other causes of Degraded can pass.
# The controller stops its own deadline in a pause, an analysis or an experiment (isIndefiniteStep in sync.go).
- group: argoproj.io
  kinds: [Rollout]
  waiting: >-
    status.?phase.orValue('') == 'Paused' || status.?phase.orValue('') == 'Progressing' && (
    [spec.?strategy.?canary.?steps.orValue([])].all(steps, has(status.currentStepIndex) &&
    status.currentStepIndex < size(steps) &&
    ['pause', 'analysis', 'experiment'].exists(step, step in steps[status.currentStepIndex])) ||
    ['prePromotionAnalysisRunStatus', 'postPromotionAnalysisRunStatus'].exists(run,
    status.?blueGreen[?run].?status.orValue('') == 'Running'))
  inProgress: >-
    has(spec.workloadRef) && has(status.workloadObservedGeneration) && status.workloadObservedGeneration !=
    metadata.?annotations[?'rollout.argoproj.io/workload-generation'].orValue(status.workloadObservedGeneration)
  failed: status.?abort.orValue(false) && status.?phase.orValue('') == 'Degraded'
  current: status.?phase.orValue('') == 'Healthy'
# These phases are final (Completed in analysis_types.go). Single measurements may fail in a run that passes.
- group: argoproj.io
  kinds: [AnalysisRun, Experiment]
  isTask: true
  failed: status.?phase.orValue('') in ['Failed', 'Error', 'Inconclusive']
  current: status.?phase.orValue('') == 'Successful'
deletion:
# These run ReplicaSets and Jobs, and make no volume claims.
- group: argoproj.io
  kinds: [Rollout, Experiment, AnalysisRun, AnalysisTemplate, ClusterAnalysisTemplate]
  holdsData: false
---
- about: A template is only data
  is: Succeeded
  object: {apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, spec: {metrics: [{name: errors}]}}
- about: Fully promoted
  is: Succeeded
  object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {generation: 2},
    status: {observedGeneration: "2", phase: Healthy}}
- about: Healthy describes the previous spec
  is: Running
  object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {generation: 3},
    status: {observedGeneration: "2", phase: Healthy}}
- about: Healthy describes the previous spec of the referenced workload
  is: Running
  object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout,
    metadata: {annotations: {rollout.argoproj.io/workload-generation: "5"}},
    spec: {workloadRef: {kind: Deployment, name: web}}, status: {phase: Healthy, workloadObservedGeneration: "4"}}
- about: The referenced workload has been rolled out
  is: Succeeded
  object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout,
    metadata: {annotations: {rollout.argoproj.io/workload-generation: "5"}},
    spec: {workloadRef: {kind: Deployment, name: web}}, status: {phase: Healthy, workloadObservedGeneration: "5"}}
- about: Waiting at a step
  is: Running
  says: CanaryPauseStep
  object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, status: {phase: Paused, message: CanaryPauseStep}}
- about: The Service that it lacks may yet be created
  is: Running
  object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout,
    status: {phase: Degraded, message: "InvalidSpec: service web not found"}}
- about: Aborted
  is: Failed
  says: metric errors
  object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout,
    status: {abort: true, phase: Degraded, message: "RolloutAborted: metric errors failed"}}
- about: An analysis passed despite one bad measurement
  is: Succeeded
  object: {apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun,
    status: {phase: Successful, metricResults: [{phase: Successful, measurements: [{phase: Failed}]}]}}
- about: An experiment ended without an answer
  is: Failed
  object: {apiVersion: argoproj.io/v1alpha1, kind: Experiment, status: {phase: Inconclusive}}
# A Rollout controls ReplicaSets and no Deployment. The generation is written together with the counts and the phase
# (persistRolloutStatus in sync.go, rolloututil.go), and the index moves on when a step is complete (canary.go).
- about: A canary whose pause and analysis each outlast the progress deadline
  object: &canary
    apiVersion: argoproj.io/v1alpha1
    kind: Rollout
    spec:
      replicas: 2
      template: {spec: {containers: [{name: web, image: "web:1"}]}}
      strategy: {canary: {steps: [{setWeight: 50}, {pause: {duration: 15m}},
        {analysis: {templates: [{templateName: errors}]}}]}}
    status: {observedGeneration: "1", phase: Healthy, currentStepIndex: 3,
      replicas: 2, updatedReplicas: 2, availableReplicas: 2}
  write: &image {spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}}
  steps:
  - &started {at: 0.2, status: {observedGeneration: "2", phase: Progressing, message: more replicas need to be updated,
    currentStepIndex: 0, updatedReplicas: null}}
  - &scaled {at: 0.5, status: {replicas: 3, updatedReplicas: 1}}
  - &paused {at: 20, status: {phase: Paused, message: CanaryPauseStep, currentStepIndex: 1, replicas: 2,
    pauseConditions: [{reason: CanaryPauseStep}]}}
  - &analysing {at: 920, status: {phase: Progressing, message: more replicas need to be updated, currentStepIndex: 2,
    pauseConditions: null, canary: {currentStepAnalysisRunStatus: {name: errors, status: Running}}}}
  - {at: 1820, status: {currentStepIndex: 3, canary: null}}
  - {at: 1840, status: {phase: Healthy, message: null, updatedReplicas: 2}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: A canary whose analysis fails
  object: *canary
  write: *image
  steps:
  - *started
  - *scaled
  - *paused
  - *analysing
  - {at: 1000, status: {abort: true, phase: Degraded, currentStepIndex: 0,
    message: "RolloutAborted: Rollout aborted update to revision 2: Metric errors assessed Failed"}}
  is: Failed
  says: Metric errors
- about: A canary whose image cannot be pulled runs into the progress deadline
  object: *canary
  write: *image
  steps: [*started, *scaled, {at: 5, owns: {ReplicaSet/new/Pod/new: ImagePullBackOff}}, {at: 590, status: {}}]
  is: Failed
  says: ImagePullBackOff
- about: A blue-green update whose analysis outlasts the progress deadline
  object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, spec: {strategy: {blueGreen: {activeService: web}}},
    status: {observedGeneration: "1", phase: Healthy}}
  write: *image
  steps:
  - {at: 0.2, status: {observedGeneration: "2", phase: Progressing, message: active service cutover pending}}
  - {at: 20, status: {blueGreen: {prePromotionAnalysisRunStatus: {name: smoke, status: Running}}}}
  - {at: 900, status: {phase: Healthy, message: null, blueGreen: null}}
  is: Succeeded
