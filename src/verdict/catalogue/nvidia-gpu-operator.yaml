project: NVIDIA GPU Operator
version: "06faaf0cca"
sources:
- NVIDIA/gpu-operator/controllers/clusterpolicy_controller.go
- NVIDIA/gpu-operator/internal/conditions/nvidiadriver.go
---
- about: All operands run
  is: Succeeded
  object: {apiVersion: nvidia.com/v1, kind: ClusterPolicy, status: {state: ready, namespace: gpu-operator}}
- about: Some do not yet
  is: Running
  object: {apiVersion: nvidia.com/v1, kind: ClusterPolicy, status: {state: notReady}}
- about: A second policy is ignored
  is: Running
  object: {apiVersion: nvidia.com/v1, kind: ClusterPolicy, status: {state: ignored}}
- about: A driver that is installed
  is: Succeeded
  object:
    apiVersion: nvidia.com/v1alpha1
    kind: NVIDIADriver
    status: {state: ready, conditions: [{type: Ready, status: "True", reason: Reconciled},
      {type: Error, status: "False", reason: Ready}]}
- about: Another driver selects the same nodes
  is: Running
  says: ConflictingNodeSelector
  object:
    apiVersion: nvidia.com/v1alpha1
    kind: NVIDIADriver
    status: {state: notReady, conditions: [{type: Ready, status: "False", reason: Error},
      {type: Error, status: "True", reason: ConflictingNodeSelector}]}
