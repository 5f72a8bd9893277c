apiVersion: apps/v1
kind: Deployment
metadata:
  name: operations-apiserver
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  # While no replica answers, no namespace in the cluster finishes deleting.
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-operations
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kube-operations
    spec:
      serviceAccountName: operations-apiserver
      priorityClassName: system-cluster-critical
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: kube-operations
      securityContext:
        # The image names its user. Any other will do, as on OpenShift, which assigns one.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: server
        image: kube-operations
        imagePullPolicy: IfNotPresent
        args:
        - --secure-port=8443
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        ports:
        - name: https
          containerPort: 8443
        startupProbe:
          httpGet: {scheme: HTTPS, port: https, path: /livez}
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 120
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /readyz}
          periodSeconds: 3
          timeoutSeconds: 5
        # kube-apiserver keeps its connection to a frozen replica for 45 s, and every request hangs meanwhile.
        # This probe ends such a replica within 15 s.
        livenessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /livez}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 2
          terminationGracePeriodSeconds: 2
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
          limits:
            memory: 1Gi
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: operations-apiserver
  namespace: kube-operations
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-operations
