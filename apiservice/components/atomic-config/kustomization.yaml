# Atomic config: see docs/atomic-config.md. It needs the impersonation component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
- webhook.yaml
patches:
- target: {kind: Deployment, name: operations-apiserver}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --atomic-config}
