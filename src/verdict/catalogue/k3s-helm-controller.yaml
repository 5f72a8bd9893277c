project: k3s Helm Controller
version: "008dc8efb7"
sources:
- k3s-io/helm-controller/pkg/apis/helm.cattle.io/v1/types.go
- k3s-io/helm-controller/pkg/controllers/chart/chart.go
rules:
- group: helm.cattle.io
  kinds: [HelmChartConfig]
  onWrite: true
# Its status never says how the install went, so it never succeeds: follow the Job in status.jobName.
# The controller does not retry a version of Helm that it does not support.
- group: helm.cattle.io
  kinds: [HelmChart]
  failed: >-
    status.?conditions.orValue([]).exists(c,
    c.type == 'Failed' && c.status == 'True' && c.?reason.orValue('') == 'Unsupported version')
---
- about: Values for a chart have no status
  is: Succeeded
  object: {apiVersion: helm.cattle.io/v1, kind: HelmChartConfig}
- about: A job is no install yet
  is: Running
  object:
    apiVersion: helm.cattle.io/v1
    kind: HelmChart
    status: {jobName: helm-install-web, conditions: [{type: JobCreated, status: "True", reason: Job created},
      {type: Failed, status: "False"}]}
- about: Making the job is retried
  is: Running
  object:
    apiVersion: helm.cattle.io/v1
    kind: HelmChart
    status: {conditions: [{type: JobCreated, status: "False"},
      {type: Failed, status: "True", reason: Job create failed}]}
- about: A chart for Helm 2
  is: Failed
  says: Unsupported version
  object:
    apiVersion: helm.cattle.io/v1
    kind: HelmChart
    spec: {helmVersion: v2}
    status: {conditions: [{type: JobCreated, status: "False"},
      {type: Failed, status: "True", reason: Unsupported version}]}
