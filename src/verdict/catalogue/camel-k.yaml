project: Camel K
version: "024c28e65f"
sources:
- apache/camel-k/pkg/controller/pipe/monitor.go
- apache/camel-k/pkg/controller/integration/monitor.go
- apache/camel-k/pkg/apis/camel/v1/integration_types.go
- apache/camel-k/pkg/apis/camel/v1/kamelet_types.go
rules:
# Its status is no longer in use.
- group: camel.apache.org
  kinds: [Kamelet]
  onWrite: true
# Until it runs, conditions such as IntegrationPlatformAvailable are only steps. Error can pass.
- group: camel.apache.org
  kinds: [Integration]
  current: >-
    status.?phase.orValue('') == 'Running' &&
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
---
- about: A Kamelet is only data
  is: Succeeded
  object: {apiVersion: camel.apache.org/v1, kind: Kamelet, spec: {definition: {title: Timer}}}
- about: It has found its platform, and no more
  is: Running
  object: {apiVersion: camel.apache.org/v1, kind: Integration,
    status: {phase: Initialization, conditions: [{type: IntegrationPlatformAvailable, status: "True"}]}}
- about: Its pods are starting
  is: Running
  object: {apiVersion: camel.apache.org/v1, kind: Integration,
    status: {phase: Running, conditions: [{type: Ready, status: "False", reason: DeploymentProgressing}]}}
- about: Running, with no need for a Service
  is: Succeeded
  object: {apiVersion: camel.apache.org/v1, kind: Integration,
    status: {phase: Running, conditions: [{type: ServiceAvailable, status: "False", reason: ServiceNotAvailable},
    {type: Ready, status: "True", reason: DeploymentReady}]}}
- about: A pipe that runs
  is: Succeeded
  object: {apiVersion: camel.apache.org/v1, kind: Pipe,
    status: {phase: Ready, conditions: [{type: Ready, status: "True", reason: DeploymentReady}]}}
- about: A pipe follows its Integration out of an error
  is: Running
  object: {apiVersion: camel.apache.org/v1, kind: Pipe,
    status: {phase: Error, conditions: [{type: Ready, status: "False", reason: Error}]}}
