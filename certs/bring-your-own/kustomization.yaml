# The full install, with a certificate that you provide: see ../README.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../apiservice
components:
- ../mounted
patches:
- target: {kind: Deployment, name: operations-apiserver}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-ca-file=/tls/ca.crt}
