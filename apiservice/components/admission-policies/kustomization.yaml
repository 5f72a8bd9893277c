# No install has these unless it asks: see docs/approval.md. They act only on namespaces that bear their labels.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- policies.yaml
