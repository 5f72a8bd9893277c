{{- /* The objects of apiservice/, fitted to the values. base and components are links to its folders. */}}
{{- include "kube-operations.check" . }}
{{- $isFull := not (or .Values.trackOnly .Values.namespaces) }}
{{- $hasAtomicConfig := and $isFull .Values.atomicConfig }}
{{- $folders := list "base" }}
{{- if $isFull }}{{ $folders = append $folders "components/impersonation" }}{{ end }}
{{- if $hasAtomicConfig }}{{ $folders = append $folders "components/atomic-config" }}{{ end }}
{{- if .Values.admissionPolicies }}{{ $folders = append $folders "components/admission-policies" }}{{ end }}

{{- $objects := list }}
{{- range $folder := $folders }}
  {{- $kustomization := $.Files.Get (print $folder "/kustomization.yaml") | fromYaml }}
  {{- range required "the chart's links were lost: use the packaged chart" $kustomization.resources }}
    {{- range regexSplit "(?m)^---\\s*$" ($.Files.Get (print $folder "/" .)) -1 }}
      {{- $objects = append $objects (fromYaml .) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $objects }}
  {{- $isWanted := true }}
  {{- if has .kind (list "Namespace" "CustomResourceDefinition") }}
    {{- /* Every Operation, release, rule and sink would be deleted with these. */}}
    {{- $_ := merge .metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
  {{- end }}
  {{- if eq .kind "Namespace" }}
    {{- /* Helm cannot own the namespace that it keeps its release in. */}}
    {{- $isWanted = ne .metadata.name $.Release.Namespace }}
    {{- if $.Values.hostNetwork }}
      {{- $_ := set .metadata.labels "pod-security.kubernetes.io/enforce" "privileged" }}
    {{- end }}
  {{- else if eq .kind "Deployment" }}
    {{- $changes := include "kube-operations.deployment" (dict "Values" $.Values "Chart" $.Chart "hasAtomicConfig" $hasAtomicConfig) | fromYaml }}
    {{- $_ := mergeOverwrite .spec $changes.spec }}
    {{- $container := mergeOverwrite (first .spec.template.spec.containers) $changes.container }}
    {{- $_ := set $container "env" (concat $container.env $.Values.extraEnv) }}
  {{- else if and $.Values.namespaces (eq .kind "ClusterRoleBinding") }}
    {{- /* scope.yaml binds this role in each namespace instead. */}}
    {{- $isWanted = ne .roleRef.name "kube-operations:server" }}
  {{- else if and $.Values.namespaces (eq .kind "ValidatingWebhookConfiguration") }}
    {{- $inScope := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" ($.Values.namespaces | uniq | sortAlpha) }}
    {{- range .webhooks }}
      {{- $_ := set .namespaceSelector "matchExpressions" (list $inScope) }}
    {{- end }}
  {{- end }}
  {{- if $isWanted }}
---
{{ toYaml . }}
  {{- end }}
{{- end }}
