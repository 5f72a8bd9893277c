# These add to the built-in roles view, edit and admin. An Operation gives no right over its targets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-operations:view
  labels:
    app.kubernetes.io/name: kube-operations
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [kube-operations.dev]
  resources: [operations, releases]
  verbs: [get, list, watch]
- apiGroups: [kube-operations.dev]
  resources: [operations/wait, operations/longrunning, operations/diff, operations/log]
  verbs: [get]
- apiGroups: [kube-operations.dev]
  resources: [archivedoperations]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-operations:edit
  labels:
    app.kubernetes.io/name: kube-operations
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [kube-operations.dev]
  resources: [operations]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [kube-operations.dev]
  resources: [releases]
  verbs: [delete, deletecollection]
- apiGroups: [kube-operations.dev]
  resources: [operations/cancel, operations/rollback]
  verbs: [create]
---
# No built-in role includes this one. With a ClusterRoleBinding, it shows the archive of every namespace of every cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-operations:fleet
  labels:
    app.kubernetes.io/name: kube-operations
rules:
- apiGroups: [kube-operations.dev]
  resources: [archivedoperations, archivedoperations/fleet]
  verbs: [get, list]
---
# No built-in role includes this one. Its holder sees Operations, and can approve them or refuse them by a cancel.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-operations:approve
  labels:
    app.kubernetes.io/name: kube-operations
rules:
- apiGroups: [kube-operations.dev]
  resources: [operations]
  verbs: [get, list, watch]
- apiGroups: [kube-operations.dev]
  resources: [operations/wait, operations/diff]
  verbs: [get]
- apiGroups: [kube-operations.dev]
  resources: [operations/approve, operations/cancel]
  verbs: [create]
