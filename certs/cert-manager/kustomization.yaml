# The full install, with a certificate from cert-manager: see ../README.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../apiservice
- certificates.yaml
components:
- ../mounted
patches:
- patch: |
    apiVersion: apiregistration.k8s.io/v1
    kind: APIService
    metadata:
      name: v1.kube-operations.dev
      annotations:
        cert-manager.io/inject-ca-from: kube-operations/operations-apiserver-ca
