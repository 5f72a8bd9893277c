# The server's image, with its tag or digest. Empty means the one of this chart's release.
image: ""
imagePullSecrets: []

# With neither of the next two, the server may act as anyone, which equals cluster-admin.
# It may only read, and not Secrets.
trackOnly: false
# It may read these namespaces alone, and act only as their ServiceAccounts.
namespaces: []
# With namespaces: further users or ServiceAccounts that it may act as, and groups that those users keep.
allowUsers: []
allowGroups: []
# An upgrade that drops trackOnly or namespaces is refused unless this is true.
full: false

# The webhook that pins ConfigMaps and Secrets. Only a full install has it.
atomicConfig: true
# The admission policies against direct writes and for a freeze. They act only on namespaces that bear their labels.
admissionPolicies: false
# The pods' port, which the control plane must reach. A private GKE cluster allows 10250.
port: 8443
# For a control plane that cannot reach pod addresses.
hostNetwork: false
# A Secret in kube-operations with tls.crt, tls.key and ca.crt. Empty lets the server make its own certificate.
certificateSecret: ""

# A Secret in kube-operations whose key url names a PostgreSQL database, to keep every verdict in. Empty means no archive.
archiveSecret: ""
# What the archive calls this cluster. Empty makes a name from the UID of kube-system.
clusterName: ""
# How long the archive keeps this cluster's Operations. 0 means the server's default, which is 400.
archiveRetentionDays: 0

replicas: 2
# Further flags of the server, such as --log-level=debug.
extraArgs: []
# Further variables of the server, such as {name: HTTPS_PROXY, value: "http://proxy:3128"}.
extraEnv: []
# These are merged into those of the manifests.
resources: {}
nodeSelector: {}
tolerations: []
podAnnotations: {}

networkPolicy:
  enabled: false
  # Peers that may reach the port: the control plane and Prometheus. Empty means any.
  from: []
  # Rules that must cover kube-apiserver, DNS, the archive, each notification sink and each source of metrics. Empty leaves egress open.
  egress: []

# These two need the Prometheus operator. Its Prometheus may select them by their labels.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  namespace: kube-operations
  labels:
    grafana_dashboard: "1"
