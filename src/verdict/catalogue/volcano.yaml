project: Volcano
version: "032c8b66ae"
sources:
- volcano-sh/apis/pkg/apis/batch/v1alpha1/job.go
- volcano-sh/apis/pkg/apis/scheduling/v1beta1/types.go
- volcano-sh/volcano/pkg/controllers/job/state/factory.go
rules:
# Its status only lists the runs.
- group: batch.volcano.sh
  kinds: [CronJob]
  onWrite: true
# These two phases are final (factory.go). Aborted is not, since such a job can be resumed.
- group: batch.volcano.sh
  kinds: [Job]
  isTask: true
  failed: status.?state.?phase.orValue('') in ['Failed', 'Terminated']
  quote: [status.state.phase, status.state.message]
# The generic rule does not know the word.
- group: scheduling.volcano.sh
  kinds: [Queue]
  current: status.?state.orValue('') == 'Open'
# The phase is what counts, whatever is left in the conditions from the wait.
- group: scheduling.volcano.sh
  kinds: [PodGroup]
  current: status.?phase.orValue('') in ['Running', 'Completed']
  quote: [status.conditions.last.message]
---
- about: A schedule that has not fired yet
  is: Succeeded
  object: {apiVersion: batch.volcano.sh/v1alpha1, kind: CronJob, spec: {schedule: "0 3 * * *"}}
- about: A job at work
  is: Running
  object: {apiVersion: batch.volcano.sh/v1alpha1, kind: Job,
    status: {state: {phase: Running}, running: 2, conditions: [{status: Pending}, {status: Running}]}}
- about: A job that is done
  is: Succeeded
  object: {apiVersion: batch.volcano.sh/v1alpha1, kind: Job,
    status: {state: {phase: Completed}, succeeded: 2, taskStatusCount: {worker: {phase: {Succeeded: 2}}},
    conditions: [{status: Pending}, {status: Running}, {status: Completed}]}}
- about: A job that can be resumed
  is: Running
  object: {apiVersion: batch.volcano.sh/v1alpha1, kind: Job, status: {state: {phase: Aborted}}}
- about: A job that is out of retries
  is: Failed
  object: {apiVersion: batch.volcano.sh/v1alpha1, kind: Job, status: {state: {phase: Failed}, retryCount: 3}}
- about: An open queue
  is: Succeeded
  object: {apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, status: {state: Open}}
- about: A group that waits for room
  is: Running
  object: {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, status: {phase: Pending}}
- about: A group that got room in the end
  is: Succeeded
  object: {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup,
    status: {phase: Running, conditions: [{type: Unschedulable, status: "True", reason: NotEnoughResources},
    {type: Scheduled, status: "True"}]}}
