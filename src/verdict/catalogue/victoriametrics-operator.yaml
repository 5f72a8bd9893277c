project: VictoriaMetrics Operator
version: "d0d258c86b"
sources:
- VictoriaMetrics/operator/api/operator/v1beta1/vmagent_types.go
- VictoriaMetrics/operator/api/operator/v1beta1/vmextra_types.go
- VictoriaMetrics/operator/internal/controller/operator/controllers.go
- VictoriaMetrics/operator/internal/controller/operator/factory/reconcile/deploy.go
- VictoriaMetrics/operator/internal/controller/operator/factory/reconcile/status.go
rules:
# The operator acknowledges a pause in the status (controllers.go).
- group: operator.victoriametrics.com
  kinds: ["*"]
  suspended: status.?updateStatus.orValue('') == 'paused'
deletion:
# These store the metrics, logs and traces, and their claims can go with them (finalize/vmsingle.go).
- group: operator.victoriametrics.com
  kinds: [VMSingle, VMCluster, VMDistributed, VLogs, VLSingle, VLCluster, VLDistributed, VTSingle, VTCluster]
  holdsData: true
# These are settings, or servers that store nothing. The agents and VMAlertmanager are left out, since they can own
# claims.
- group: operator.victoriametrics.com
  kinds: ["*Scrape", VMScrapeConfig, VMProbe, VMRule, VMAlertmanagerConfig, VMAlert, VMAuth]
  holdsData: false
---
- about: A cluster that has rolled out
  is: Succeeded
  object: {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMCluster, metadata: {generation: 2},
    status: {updateStatus: operational, observedGeneration: 2}}
- about: A rollout is under way
  is: Running
  object: {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAgent, status: {updateStatus: expanding}}
- about: Any error of a reconciliation shows as failed, and is retried
  is: Running
  says: pod is not ready
  object: {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMSingle,
    status: {updateStatus: failed, reason: pod is not ready}}
- about: A change to a paused object is not acted on
  is: Running
  object: {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAlert, spec: {paused: true},
    status: {updateStatus: paused}}
- about: A rule that is in the configuration of its VMAlert
  is: Succeeded
  object: {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMRule,
    status: {updateStatus: operational,
      conditions: [{type: main.monitoring.vmalert.victoriametrics.com/Applied, status: "True"}]}}
- about: One of two agents has refused a scrape
  is: Running
  object: {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMServiceScrape,
    status: {updateStatus: operational,
      conditions: [{type: a.monitoring.vmagent.victoriametrics.com/Applied, status: "True"},
        {type: b.monitoring.vmagent.victoriametrics.com/Applied, status: "False"}]}}
- about: No agent selects the scrape
  is: Running
  object: {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMPodScrape, status: {updateStatus: ignored}}
# An agent controls a Deployment (vmagent_types.go). It is expanding from the start of a pass to its end
# (controllers.go). The pass waits until the ready pods and the updated pods each number as many as were asked for
# (deploy.go). With one replica that is so at once, since the old pod is ready and the new one is updated.
- about: A new image is called operational before its pod is ready
  object: &agent {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAgent,
    spec: {replicaCount: 1, image: {tag: v1.120.0}}, status: {observedGeneration: 1, updateStatus: operational}}
  owns: {Deployment/vmagent: ready}
  write: {spec: {image: {tag: v1.121.0}}}
  steps:
  - &expanding {at: 0.1, status: {observedGeneration: 2, updateStatus: expanding}}
  - &updated {at: 0.5, owns: {Deployment/vmagent: rolling}}
  - &operational {at: 1.5, status: {updateStatus: operational}}
  - {at: 20, owns: {Deployment/vmagent: ready}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: An image that does not exist is called operational
  object: *agent
  owns: {Deployment/vmagent: ready}
  write: {spec: {image: {tag: missing}}}
  steps:
  - *expanding
  - *updated
  - *operational
  - {at: 8, owns: {Deployment/vmagent: ImagePullBackOff}}
  is: Running
  says: ImagePullBackOff
- about: A pause succeeds once the status shows it
  object: *agent
  owns: {Deployment/vmagent: ready}
  write: {spec: {paused: true}}
  steps:
  - {at: 1, status: {observedGeneration: 2, updateStatus: paused}}
  is: Succeeded
