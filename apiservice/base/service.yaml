apiVersion: v1
kind: Service
metadata:
  name: operations-apiserver
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  selector:
    app.kubernetes.io/name: kube-operations
  ports:
  - name: https
    port: 443
    targetPort: https
