apiVersion: v1
kind: ServiceAccount
metadata:
  name: operations-apiserver
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: operations-apiserver
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
rules:
- apiGroups: [store.kube-operations.dev]
  resources: [records]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: operations-apiserver
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: operations-apiserver
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
---
# What every install needs across the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-operations:cluster
  labels:
    app.kubernetes.io/name: kube-operations
rules:
# To publish its CA.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.kube-operations.dev]
  verbs: [get, list, watch, patch]
# The front proxy's CA. The usual RoleBinding for it is in kube-system, which some clusters guard.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [extension-apiserver-authentication]
  verbs: [get, list, watch]
- apiGroups: [rules.kube-operations.dev]
  resources: [readinessrules, notificationsinks, metricchecks, operationpolicies]
  verbs: [get, list, watch]
- apiGroups: [rules.kube-operations.dev]
  resources: [notificationsinks/status, metricchecks/status, operationpolicies/status]
  verbs: [patch]
# To see which are observed, and which are being deleted.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
# To tell whether a claim waits for its first pod.
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get, list, watch]
# An observed Operation shows only what this role may read.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [view]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-operations:cluster
  labels:
    app.kubernetes.io/name: kube-operations
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-operations:cluster
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
---
# What every install may do where it works. It reads no Secret, and nothing that leads into a pod or a node.
# A scoped install binds this in its namespaces alone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-operations:server
  labels:
    app.kubernetes.io/name: kube-operations
rules:
# A wildcard in this group would cover secrets, pods/exec and nodes/proxy.
- apiGroups: [""]
  resources:
  - configmaps
  - endpoints
  - events
  - limitranges
  - namespaces
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  - pods
  - podtemplates
  - replicationcontrollers
  - resourcequotas
  - serviceaccounts
  - services
  verbs: [get, list, watch]
- apiGroups:
  - admissionregistration.k8s.io
  - apiextensions.k8s.io
  - apiregistration.k8s.io
  - apps
  - autoscaling
  - batch
  - certificates.k8s.io
  - coordination.k8s.io
  - discovery.k8s.io
  - events.k8s.io
  - flowcontrol.apiserver.k8s.io
  - gateway.networking.k8s.io
  - networking.k8s.io
  - node.k8s.io
  - policy
  - rbac.authorization.k8s.io
  - resource.k8s.io
  - scheduling.k8s.io
  - storage.k8s.io
  resources: ["*"]
  verbs: [get, list, watch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-operations:server
  labels:
    app.kubernetes.io/name: kube-operations
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-operations:server
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-operations:auth-delegator
  labels:
    app.kubernetes.io/name: kube-operations
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
