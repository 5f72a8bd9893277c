# Serves the certificate in the Secret operations-apiserver-certificate.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: operations-apiserver, namespace: kube-operations}
    spec:
      template:
        spec:
          containers:
          - name: server
            volumeMounts:
            - {name: certificate, mountPath: /tls, readOnly: true}
          volumes:
          - name: certificate
            secret: {secretName: operations-apiserver-certificate}
- target: {kind: Deployment, name: operations-apiserver}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-cert-file=/tls/tls.crt}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-private-key-file=/tls/tls.key}
