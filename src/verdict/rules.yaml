# Widely used kinds that the generic rule cannot judge. A ReadinessRule overrides any of them.

# Configuration whose status nobody fills in, by group. A leading * matches any prefix.
onWrite:
  "*.crossplane.io": [Composition, CompositionRevision, DeploymentRuntimeConfig, ControllerConfig,
    EnvironmentConfig, ImageConfig, ProviderConfig, ClusterProviderConfig]
  "*.upbound.io": [ProviderConfig, ClusterProviderConfig]
  "*cluster.x-k8s.io": ["*Template"]
  argoproj.io: [AppProject, WorkflowTemplate, ClusterWorkflowTemplate, CronWorkflow, AnalysisTemplate,
    ClusterAnalysisTemplate]
  cilium.io: [CiliumNetworkPolicy, CiliumClusterwideNetworkPolicy]
  cloud.google.com: [BackendConfig]
  extensions.istio.io: [WasmPlugin]
  generators.external-secrets.io: ["*"]
  keda.sh: [TriggerAuthentication, ClusterTriggerAuthentication]
  monitoring.coreos.com: [ServiceMonitor, PodMonitor, PrometheusRule, Probe, ScrapeConfig, AlertmanagerConfig]
  networking.gke.io: [FrontendConfig]
  networking.istio.io: [VirtualService, DestinationRule, Gateway, ServiceEntry, Sidecar, EnvoyFilter,
    ProxyConfig, WorkloadGroup, WorkloadEntry]
  notification.toolkit.fluxcd.io: [Alert, Provider]
  opentelemetry.io: [Instrumentation]
  rules.kube-operations.dev: [ReadinessRule]
  secrets-store.csi.x-k8s.io: [SecretProviderClass]
  security.istio.io: [AuthorizationPolicy, PeerAuthentication, RequestAuthentication]
  snapshot.storage.k8s.io: [VolumeSnapshotClass]
  tekton.dev: [Task, Pipeline, StepAction]
  telemetry.istio.io: [Telemetry]
  traefik.io: ["*"]

rules:
# Neither of these two has a status subresource, so a new one would pass for configuration.
- group: argoproj.io
  kind: Workflow
  failed: status.?phase.orValue('') in ['Failed', 'Error']
  current: status.?phase.orValue('') == 'Succeeded'
- group: argoproj.io
  kind: Application
  inProgress: status.?operationState.?phase.orValue('') in ['Running', 'Terminating']
  current: status.?health.?status.orValue('') == 'Healthy' && status.?sync.?status.orValue('') == 'Synced'

# A stopped machine is never Ready.
- group: kubevirt.io
  kind: VirtualMachine
  current: >-
    spec.?running.orValue(true) && spec.?runStrategy.orValue('') != 'Halted'
    ? status.?ready.orValue(false)
    : status.?printableStatus.orValue('') == 'Stopped'

# As a sidecar it runs nothing of its own. Otherwise statusReplicas is "ready/total".
- group: opentelemetry.io
  kind: OpenTelemetryCollector
  current: >-
    spec.?mode.orValue('') == 'sidecar' ||
    [status.?scale.?statusReplicas.orValue('').split('/')].all(n, size(n) == 2 && n[0] == n[1] &&
    (n[1] != '0' || spec.?replicas.orValue(1) == 0))

- group: operators.coreos.com
  kind: Subscription
  current: >-
    status.?state.orValue('') == 'AtLatestKnown' && has(status.installedCSV) &&
    status.installedCSV == status.?currentCSV.orValue('')

# One of type oci is only data, and gets no status.
- group: source.toolkit.fluxcd.io
  kind: HelmRepository
  failed: >-
    spec.?type.orValue('') != 'oci' &&
    status.?conditions.orValue([]).exists(c, c.type == 'Stalled' && c.status == 'True')
  current: >-
    spec.?type.orValue('') == 'oci' ||
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
