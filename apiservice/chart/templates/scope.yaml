{{- /* The roles and bindings of a scoped install, which stand in for the cluster-wide ones. */}}

{{- define "kube-operations.scope.head" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: kube-operations:{{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    app.kubernetes.io/name: kube-operations
    app.kubernetes.io/component: scope
{{- end }}

{{- /* Takes the role's kind and name, and the namespace to bind it in, if any. */}}
{{- define "kube-operations.scope.binding" }}
{{- include "kube-operations.scope.head" (merge (dict "kind" (empty .namespace | ternary "ClusterRoleBinding" "RoleBinding")) .) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: kube-operations:{{ .name }}
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
{{- end }}

{{- range uniq .Values.namespaces }}
{{- include "kube-operations.scope.binding" (dict "kind" "ClusterRole" "name" "server" "namespace" .) }}
{{- end }}

{{- if and .Values.namespaces (not .Values.trackOnly) }}
{{- include "kube-operations.scope.head" (dict "kind" "ClusterRole" "name" "account-impersonator") }}
rules:
- {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
- {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}
{{- range uniq .Values.namespaces }}
{{- include "kube-operations.scope.binding" (dict "kind" "ClusterRole" "name" "account-impersonator" "namespace" .) }}
{{- end }}
{{- $role := dict "kind" "ClusterRole" "name" "extras-impersonator" }}
{{- include "kube-operations.scope.head" $role }}
rules:
- apiGroups: [authentication.k8s.io]
  resources: [userextras/kube-operations.dev/operation, userextras/kube-operations.dev/rollback]
  verbs: [impersonate]
{{- include "kube-operations.scope.binding" $role }}
{{- end }}

{{- $users := list }}
{{- $accounts := dict }}
{{- range .Values.allowUsers | uniq | sortAlpha }}
  {{- if regexMatch "^system:serviceaccount:[^:]*:" . }}
    {{- $parts := splitn ":" 4 . }}
    {{- $_ := set $accounts $parts._2 (append (get $accounts $parts._2 | default list) $parts._3) }}
  {{- else }}
    {{- $users = append $users . }}
  {{- end }}
{{- end }}

{{- /* A rule with no names would cover them all. */}}
{{- if $users }}
{{- $role := dict "kind" "ClusterRole" "name" "named-impersonator" }}
{{- include "kube-operations.scope.head" $role }}
rules:
- {apiGroups: [""], resources: [users], resourceNames: {{ toJson $users }}, verbs: [impersonate]}
{{- with .Values.allowGroups }}
- {apiGroups: [""], resources: [groups], resourceNames: {{ uniq . | sortAlpha | toJson }}, verbs: [impersonate]}
{{- end }}
{{- include "kube-operations.scope.binding" $role }}
{{- end }}

{{- range $namespace, $names := $accounts }}
{{- $role := dict "kind" "Role" "name" "named-impersonator" "namespace" $namespace }}
{{- include "kube-operations.scope.head" $role }}
rules:
- {apiGroups: [""], resources: [serviceaccounts], resourceNames: {{ toJson $names }}, verbs: [get, impersonate]}
{{- include "kube-operations.scope.binding" $role }}
{{- end }}
