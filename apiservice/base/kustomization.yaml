apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- records.yaml
- readinessrules.yaml
- notificationsinks.yaml
- metricchecks.yaml
- operationpolicies.yaml
- server-rbac.yaml
- user-roles.yaml
- deployment.yaml
- service.yaml
- apiservice.yaml
- observe.yaml
