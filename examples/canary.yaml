# A canary from stages and checks. See docs/checks.md.
#
#   kubectl op apply -f canary.yaml
apiVersion: kube-operations.dev/v1
kind: Operation
metadata:
  generateName: web-
spec:
  # On a failure this deletes the canary, and restores the real Deployment if that was written.
  onFailure: Rollback
  verify:
  - http: {port: 8080, path: /cart}
  changes:
  # One new pod, which has the label that the Service selects, and so gets a share of the traffic.
  - stage: 0
    apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web-canary
      spec:
        replicas: 1
        selector:
          matchLabels: {app: web, track: canary}
        template:
          metadata:
            labels: {app: web, track: canary}
          spec: &pod
            containers:
            - name: app
              image: registry.example.com/web:2
              ports:
              - containerPort: 8080
  - stage: 1
    apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
      spec:
        replicas: 3
        selector:
          matchLabels: {app: web}
        template:
          metadata:
            labels: {app: web}
          spec: *pod
  - stage: 2
    delete: {apiVersion: apps/v1, kind: Deployment, name: web-canary}
