apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
  namespace: kube-operations
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: operations-apiserver-ca
  namespace: kube-operations
spec:
  isCA: true
  commonName: kube-operations-ca
  secretName: operations-apiserver-ca
  duration: 87600h
  # The renewed CA keeps its key, so the certificate that is being served stays valid under it.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: operations-apiserver-ca
  namespace: kube-operations
spec:
  ca: {secretName: operations-apiserver-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: operations-apiserver
  namespace: kube-operations
spec:
  dnsNames: [operations-apiserver.kube-operations.svc]
  usages: [digital signature, server auth]
  secretName: operations-apiserver-certificate
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {name: operations-apiserver-ca}
