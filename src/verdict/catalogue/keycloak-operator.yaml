project: Keycloak Operator
version: "1fac0fe39e"
sources:
- keycloak/keycloak/operator/src/main/java/org/keycloak/operator/controllers/KeycloakController.java
- keycloak/keycloak/operator/src/main/java/org/keycloak/operator/controllers/KeycloakDeploymentDependentResource.java
- keycloak/keycloak/operator/src/main/java/org/keycloak/operator/controllers/KeycloakRealmImportController.java
- keycloak/keycloak/operator/src/main/java/org/keycloak/operator/crds/v2beta1/deployment/KeycloakStatusAggregator.java
rules:
# Started is False once it is done. "Import Job failed" is not final: it shows after one pod, while the Job retries.
- group: k8s.keycloak.org
  kinds: [KeycloakRealmImport]
  isTask: true
  current: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Done' && c.status == 'True') &&
    !status.conditions.exists(c, c.type == 'HasErrors' && c.status == 'True')
deletion:
# The Secret that it owns is a copy of its spec, and the realm stays.
- group: k8s.keycloak.org
  kinds: [KeycloakRealmImport]
  holdsData: false
---
- about: A server with all its instances
  is: Succeeded
  object: {apiVersion: k8s.keycloak.org/v2beta1, kind: Keycloak,
    status: {conditions: [{type: Ready, status: "True"}, {type: HasErrors, status: "False"},
      {type: RollingUpdate, status: "False"}, {type: RecreateUpdateUsed, status: "True"}]}}
- about: It stays ready during a rolling update
  is: Running
  object: {apiVersion: k8s.keycloak.org/v2beta1, kind: Keycloak,
    status: {conditions: [{type: Ready, status: "True"}, {type: RollingUpdate, status: "True"}]}}
- about: An error beside a Ready that was carried forward
  is: Running
  object: {apiVersion: k8s.keycloak.org/v2beta1, kind: Keycloak,
    status: {conditions: [{type: Ready, status: "True"}, {type: HasErrors, status: "True"}]}}
- about: An imported realm
  is: Succeeded
  object: {apiVersion: k8s.keycloak.org/v2beta1, kind: KeycloakRealmImport,
    status: {conditions: [{type: Done, status: "True"}, {type: Started, status: "False"},
      {type: HasErrors, status: "False"}]}}
- about: A pod of the import has failed, and the next may succeed
  is: Running
  says: Import Job failed
  object: {apiVersion: k8s.keycloak.org/v2beta1, kind: KeycloakRealmImport,
    status: {conditions: [{type: Done, status: "False"}, {type: Started, status: "False"},
      {type: HasErrors, status: "True", message: Import Job failed}]}}
# A server owns a StatefulSet, though not as its controller (KeycloakDeploymentDependentResource.java). The status is
# worked out from the StatefulSet as it was before the pass (KeycloakController.java), and names the new generation
# (KeycloakStatusAggregator.java).
- about: A new option
  object: &server {apiVersion: k8s.keycloak.org/v2beta1, kind: Keycloak, spec: {instances: 2},
    status: {observedGeneration: 1, instances: 2, conditions: [{type: Ready, status: "True", observedGeneration: 1},
      {type: HasErrors, status: "False", observedGeneration: 1},
      {type: RollingUpdate, status: "False", observedGeneration: 1}]}}
  plainOwners: true
  owns: {StatefulSet/keycloak: ready}
  write: {spec: {additionalOptions: [{name: log-level, value: debug}]}}
  steps:
  - &stamped {at: 0.5, owns: {StatefulSet/keycloak: rolling},
      status: {observedGeneration: 2, conditions: [{type: Ready, status: "True", observedGeneration: 2},
        {type: HasErrors, status: "False", observedGeneration: 2},
        {type: RollingUpdate, status: "False", observedGeneration: 2}]}}
  - &rolling {at: 1, status: {conditions: [{type: RollingUpdate, status: "True", observedGeneration: 2}]}}
  - &pod-down {at: 3, status: {instances: 1,
      conditions: [{type: Ready, status: "False", message: Waiting for more replicas, observedGeneration: 2}]}}
  - {at: 120, owns: {StatefulSet/keycloak: ready}}
  - {at: 120.5, status: {instances: 2, conditions: [{type: Ready, status: "True", observedGeneration: 2},
      {type: RollingUpdate, status: "False", observedGeneration: 2}]}}
  is: Succeeded
  evidence: Generation
  within: 0
- about: It is Ready for the generation of a database host that does not exist
  object: *server
  plainOwners: true
  owns: {StatefulSet/keycloak: ready}
  write: {spec: {db: {host: missing}}}
  steps:
  - *stamped
  - *rolling
  - *pod-down
  - {at: 40, owns: {StatefulSet/keycloak: CrashLoopBackOff}}
  is: Running
  says: CrashLoopBackOff
