project: Cluster API
version: "ae7ff047db"
sources:
- kubernetes-sigs/cluster-api/api/controlplane/kubeadm/v1beta1/kubeadm_control_plane_types.go
- kubernetes-sigs/cluster-api/api/core/v1beta2/cluster_types.go
- kubernetes-sigs/cluster-api/api/core/v1beta2/clusterclass_types.go
- kubernetes-sigs/cluster-api/api/core/v1beta2/condition_consts.go
- kubernetes-sigs/cluster-api/api/core/v1beta2/machine_phase_types.go
- kubernetes-sigs/cluster-api/api/core/v1beta2/machinehealthcheck_types.go
- kubernetes-sigs/cluster-api/core/reconcilers/machine/machine_controller_status.go
- kubernetes-sigs/cluster-api/core/reconcilers/machinedeployment/machinedeployment_controller.go
- kubernetes-sigs/cluster-api/core/reconcilers/machinedeployment/machinedeployment_status.go
- kubernetes-sigs/cluster-api/core/reconcilers/machineset/machineset_controller_status.go
- kubernetes-sigs/cluster-api/docs/proposals/20240916-improve-status-in-CAPI-resources.md
rules:
# Templates are only copied. Some providers note a machine's capacity in their status, which is no verdict.
- group: "*cluster.x-k8s.io"
  kinds: ["*Template"]
  onWrite: true
# It stays Available, or in v1beta1 Ready, through an upgrade. v1beta1 keeps the newer conditions apart.
- group: cluster.x-k8s.io
  kinds: [Cluster]
  waiting: spec.?paused.orValue(false)
  inProgress: >-
    (status.?conditions.orValue([]) + status.?v1beta2.?conditions.orValue([])).exists(c,
    c.type in ['Paused', 'RollingOut', 'ScalingUp', 'ScalingDown', 'Remediating'] && c.status == 'True' ||
    c.type in ['TopologyReconciled', 'ControlPlaneMachinesUpToDate', 'WorkerMachinesUpToDate'] && c.status != 'True')
  quote: [spec.paused]
# Available allows for machines that are old, missing or in excess. Early releases have only a phase.
# Recent ones list the versions of the kubelets, which may have a suffix of their distribution.
# The generation is written before the machines have compared themselves with it, so that alone proves no update.
- group: cluster.x-k8s.io
  kinds: [MachineDeployment]
  inProgress: &busy >-
    (status.?conditions.orValue([]) + status.?v1beta2.?conditions.orValue([])).exists(c,
    c.type in ['Paused', 'RollingOut', 'ScalingUp', 'ScalingDown', 'Remediating'] && c.status == 'True')
  current: >-
    (has(status.conditions) ? status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
    : status.?phase.orValue('') == 'Running') &&
    (!spec.?template.?spec.?version.hasValue() || status.?versions.orValue([]).all(have,
    have.version.split('+')[0].split('-')[0] == spec.template.spec.version.split('+')[0].split('-')[0])) &&
    [status.?replicas.orValue(0), status.?readyReplicas.orValue(0),
    status.?upToDateReplicas.orValue(status.?updatedReplicas.orValue(0))].all(n, n == spec.?replicas.orValue(1))
  unconfirmed: "true"
  quote: [status.replicas, status.readyReplicas, status.upToDateReplicas, status.updatedReplicas,
    status.versions.0.version]
# The same, and status.version is that of the oldest machine.
- group: controlplane.cluster.x-k8s.io
  kinds: [KubeadmControlPlane]
  inProgress: *busy
  current: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Available' && c.status == 'True') &&
    status.conditions.all(c, c.type != 'Ready' || c.status == 'True') &&
    status.?version.orValue('') == spec.?version.orValue('') &&
    [status.?replicas.orValue(0), status.?readyReplicas.orValue(0),
    status.?upToDateReplicas.orValue(status.?updatedReplicas.orValue(0))].all(n, n == spec.?replicas.orValue(1))
  quote: [status.version, status.replicas, status.readyReplicas, status.upToDateReplicas, status.updatedReplicas]
# In v1beta1 a failureReason is terminal. v1beta2 has no such state, says the proposal on status.
- group: cluster.x-k8s.io
  kinds: [Machine]
  failed: has(status.failureReason)
  quote: [status.failureReason, status.failureMessage]
# Its one condition has a name of its own.
- group: cluster.x-k8s.io
  kinds: [MachineHealthCheck]
  inProgress: *busy
  current: status.?conditions.orValue([]).exists(c, c.type == 'RemediationAllowed' && c.status == 'True')
deletion:
# The machines are destroyed, with their disks.
- group: cluster.x-k8s.io
  kinds: [Cluster, Machine, MachineSet, MachineDeployment, MachinePool]
  holdsData: true
# Its machines hold etcd.
- group: controlplane.cluster.x-k8s.io
  kinds: ["*ControlPlane"]
  holdsData: true
# The provider destroys what the object stands for.
- group: infrastructure.cluster.x-k8s.io
  kinds: ["*Cluster", "*ControlPlane", "*Machine", "*MachinePool"]
  holdsData: true
---
- about: A provider's template
  is: Succeeded
  object:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
    kind: AWSMachineTemplate
    status: {capacity: {cpu: "2"}}
- about: A cluster at rest
  is: Succeeded
  object:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    status: {phase: Provisioned, conditions: [{type: Available, status: "True", reason: Available},
      {type: RollingOut, status: "False", reason: NotRollingOut}, {type: Paused, status: "False", reason: NotPaused},
      {type: WorkersAvailable, status: "True", reason: NoWorkers}]}
- about: A cluster without a control plane yet
  is: Running
  object:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    status: {phase: Provisioned, conditions: [{type: Available, status: "False", reason: NotAvailable},
      {type: InfrastructureReady, status: "True", reason: Ready}]}
- about: A cluster that replaces its machines
  is: Running
  object:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    status: {phase: Provisioned, conditions: [{type: Available, status: "True", reason: Available},
      {type: RollingOut, status: "True", reason: RollingOut}]}
- about: An upgrade that has not reached the workers
  is: Running
  says: UpgradePending
  object:
    apiVersion: cluster.x-k8s.io/v1beta1
    kind: Cluster
    status: {phase: Provisioned, conditions: [{type: Ready, status: "True"},
      {type: TopologyReconciled, status: "False", reason: MachineDeploymentsUpgradePending}]}
- about: Workers scaled to zero
  is: Succeeded
  object:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    spec: {replicas: 0}
    status: {phase: Running, conditions: [{type: Available, status: "True", reason: Available}]}
- about: One worker is still the old one
  is: Running
  object:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    spec: {replicas: 2}
    status: {phase: Running, replicas: 2, readyReplicas: 2, upToDateReplicas: 1,
      conditions: [{type: Available, status: "True", reason: Available}]}
- about: Workers of a paused cluster
  is: Running
  object:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    spec: {replicas: 0}
    status: {conditions: [{type: Available, status: "True", reason: Available},
      {type: Paused, status: "True", reason: Paused}]}
- about: A control plane at its version
  is: Succeeded
  object:
    apiVersion: controlplane.cluster.x-k8s.io/v1beta1
    kind: KubeadmControlPlane
    spec: {replicas: 3, version: v1.33.1}
    status: {version: v1.33.1, replicas: 3, readyReplicas: 3, updatedReplicas: 3,
      conditions: [{type: Ready, status: "True"}, {type: Available, status: "True"}]}
- about: A control plane that is being upgraded
  is: Running
  object:
    apiVersion: controlplane.cluster.x-k8s.io/v1beta2
    kind: KubeadmControlPlane
    spec: {replicas: 3, version: v1.34.0}
    status: {version: v1.33.1, conditions: [{type: Available, status: "True", reason: Available},
      {type: RollingOut, status: "True", reason: RollingOut}]}
- about: A control plane whose conditions are still those of its old version
  is: Running
  says: v1.33.1
  object:
    apiVersion: controlplane.cluster.x-k8s.io/v1beta2
    kind: KubeadmControlPlane
    spec: {replicas: 3, version: v1.34.0}
    status: {version: v1.33.1, replicas: 3, readyReplicas: 3, upToDateReplicas: 3,
      conditions: [{type: Available, status: "True", reason: Available}]}
- about: A machine that its provider gave up on
  is: Failed
  says: no such image
  object:
    apiVersion: cluster.x-k8s.io/v1beta1
    kind: Machine
    status: {phase: Failed, failureReason: CreateError, failureMessage: no such image}
- about: A health check at work
  is: Succeeded
  object:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineHealthCheck
    status: {conditions: [{type: RemediationAllowed, status: "True", reason: RemediationAllowed}]}
- about: A paused health check
  is: Running
  object:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineHealthCheck
    status: {conditions: [{type: RemediationAllowed, status: "True", reason: RemediationAllowed},
      {type: Paused, status: "True", reason: Paused}]}
- about: A class whose variables are known
  is: Succeeded
  object:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: ClusterClass
    status: {conditions: [{type: VariablesReady, status: "True", reason: VariablesReady},
      {type: RefVersionsUpToDate, status: "True", reason: RefVersionsUpToDate}]}
- about: An early release has all its machines
  is: Succeeded
  object: {apiVersion: cluster.x-k8s.io/v1alpha3, kind: MachineDeployment, spec: {replicas: 2},
    status: {phase: Running, replicas: 2, readyReplicas: 2, updatedReplicas: 2}}
- about: A change to a paused cluster waits
  is: Running
  says: spec.paused
  object: {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, spec: {paused: true},
    status: {phase: Provisioned, conditions: [{type: Available, status: "True", reason: Available}]}}
- about: The workers count as up to date, but run the old version
  is: Running
  says: v1.33.10
  object: {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment,
    spec: {replicas: 2, template: {spec: {version: v1.33.1}}},
    status: {replicas: 2, readyReplicas: 2, upToDateReplicas: 2, versions: [{version: v1.33.10, replicas: 2}],
      conditions: [{type: Available, status: "True", reason: Available}]}}
- about: The kubelets name their distribution
  is: Succeeded
  object: {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment,
    spec: {replicas: 2, template: {spec: {version: v1.33.1}}},
    status: {replicas: 2, readyReplicas: 2, upToDateReplicas: 2, versions: [{version: v1.33.1+k3s1, replicas: 2}],
      conditions: [{type: Available, status: "True", reason: Available}]}}
# A MachineDeployment controls MachineSets, and those control Machines. It owns no pods. Its first pass writes the new
# generation (machinedeployment_controller.go) with what the MachineSets and Machines said before
# (machinedeployment_status.go). Only then does each Machine find itself out of date (machine_controller_status.go), and
# its MachineSet count that (machineset_controller_status.go).
- about: A new version, with seven minutes for each machine
  object: &workers {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment,
    spec: {replicas: 2, template: {spec: {version: v1.33.1, infrastructureRef: {name: small}}}},
    status: {observedGeneration: 1, phase: Running, replicas: 2, readyReplicas: 2, upToDateReplicas: 2,
      versions: [{version: v1.33.1, replicas: 2}],
      conditions: [{type: Available, status: "True", observedGeneration: 1},
        {type: RollingOut, status: "False", observedGeneration: 1},
        {type: ScalingDown, status: "False", observedGeneration: 1}]}}
  write: {spec: {template: {spec: {version: v1.34.0}}}}
  steps:
  - &old-counts {at: 0.3, status: {observedGeneration: 2,
      conditions: [{type: Available, status: "True", observedGeneration: 2},
        {type: RollingOut, status: "False", observedGeneration: 2},
        {type: ScalingDown, status: "False", observedGeneration: 2}]}}
  - {at: 8, status: {upToDateReplicas: 0, conditions: [{type: RollingOut, status: "True", observedGeneration: 2}]}}
  - {at: 9, status: {phase: ScalingDown, replicas: 3, upToDateReplicas: 1,
      versions: [{version: v1.33.1, replicas: 2}, {version: v1.34.0, replicas: 1}],
      conditions: [{type: ScalingDown, status: "True", observedGeneration: 2}]}}
  - {at: 300, status: {readyReplicas: 3}}
  - {at: 420, status: {readyReplicas: 2, upToDateReplicas: 2,
      versions: [{version: v1.33.1, replicas: 1}, {version: v1.34.0, replicas: 2}]}}
  - {at: 720, status: {readyReplicas: 3}}
  - {at: 840, status: {phase: Running, replicas: 2, readyReplicas: 2, versions: [{version: v1.34.0, replicas: 2}],
      conditions: [{type: RollingOut, status: "False", observedGeneration: 2},
        {type: ScalingDown, status: "False", observedGeneration: 2}]}}
  is: Succeeded
  evidence: Status
  within: 0
- about: The old machines count as up to date with a template whose machine never joins
  object: *workers
  write: {spec: {template: {spec: {infrastructureRef: {name: broken}}}}}
  steps:
  - *old-counts
  - {at: 8, status: {upToDateReplicas: 0,
      conditions: [{type: RollingOut, status: "True", observedGeneration: 2,
        message: Rolling out 2 not up-to-date replicas}]}}
  - {at: 9, status: {phase: ScalingDown, replicas: 3, upToDateReplicas: 1, versions: [{version: v1.33.1, replicas: 3}],
      conditions: [{type: ScalingDown, status: "True", observedGeneration: 2}]}}
  is: Running
  says: not up-to-date
