project: Kubernetes NMState
version: "04863ece15"
sources:
- nmstate/kubernetes-nmstate/pkg/policyconditions/conditions.go
- nmstate/kubernetes-nmstate/pkg/enactmentstatus/conditions/conditions.go
- nmstate/kubernetes-nmstate/pkg/enactmentstatus/conditions/counter.go
- nmstate/kubernetes-nmstate/controllers/handler/nodenetworkconfigurationpolicy_controller.go
rules:
# It is Available even if nodes that are not ready were passed over.
# FailedToConfigure is not final: a node that is still retrying counts as failed.
- group: nmstate.io
  kinds: [NodeNetworkConfigurationPolicy]
  inProgress: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Available' && c.?message.orValue('').contains('nodes ignored'))
---
- about: Every node is configured
  is: Succeeded
  object:
    apiVersion: nmstate.io/v1
    kind: NodeNetworkConfigurationPolicy
    status:
      conditions:
      - {type: Available, status: "True", reason: SuccessfullyConfigured, message: 3/3 nodes successfully configured}
      - {type: Degraded, status: "False", reason: SuccessfullyConfigured}
      - {type: Progressing, status: "False", reason: SuccessfullyConfigured}
      - {type: Ignored, status: "False", reason: SuccessfullyConfigured}
- about: A node was passed over
  is: Running
  says: 1 nodes ignored
  object:
    apiVersion: nmstate.io/v1
    kind: NodeNetworkConfigurationPolicy
    status:
      conditions:
      - type: Available
        status: "True"
        reason: SuccessfullyConfigured
        message: "2/3 nodes successfully configured, 1 nodes ignored due to NotReady state"
- about: The nodes are at work
  is: Running
  object:
    apiVersion: nmstate.io/v1
    kind: NodeNetworkConfigurationPolicy
    status:
      conditions:
      - {type: Available, status: Unknown, reason: ConfigurationProgressing}
      - {type: Progressing, status: "True", reason: ConfigurationProgressing}
- about: A node failed, and may be retrying
  is: Running
  says: failed to configure
  object:
    apiVersion: nmstate.io/v1
    kind: NodeNetworkConfigurationPolicy
    status:
      conditions:
      - {type: Available, status: "False", reason: FailedToConfigure}
      - {type: Degraded, status: "True", reason: FailedToConfigure, message: 1/3 nodes failed to configure}
- about: No node matches
  is: Running
  object:
    apiVersion: nmstate.io/v1
    kind: NodeNetworkConfigurationPolicy
    status:
      conditions:
      - {type: Available, status: "False", reason: NoMatchingNode}
      - {type: Ignored, status: "True", reason: NoMatchingNode}
