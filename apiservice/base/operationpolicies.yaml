apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operationpolicies.rules.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  group: rules.kube-operations.dev
  # Those who deploy to a namespace must not be able to change its policy.
  scope: Cluster
  names:
    kind: OperationPolicy
    listKind: OperationPolicyList
    plural: operationpolicies
    singular: operationpolicy
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Approval, type: boolean, jsonPath: .spec.requireApproval}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    schema:
      openAPIV3Schema:
        description: Gives defaults to the Operations on some namespaces, and can make them wait for approval.
        type: object
        required: [spec]
        properties:
          spec:
            description: The namespaces, and what is asked of Operations whose targets are in them.
            type: object
            x-kubernetes-validations:
            - rule: has(self.namespaces) || has(self.namespaceSelector)
              message: give namespaces or namespaceSelector; an empty selector selects every namespace
            properties:
              namespaces:
                description: The names of the namespaces.
                type: array
                minItems: 1
                items: {type: string}
              namespaceSelector:
                description: Selects further namespaces by their labels.
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties: {type: string}
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      required: [key, operator]
                      properties:
                        key: {type: string}
                        operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                        values:
                          type: array
                          items: {type: string}
              requireApproval:
                description: Whether every write waits until someone other than its requester approves it.
                type: boolean
              defaults:
                description: Values for the fields of the spec that a request leaves out.
                type: object
                properties:
                  onFailure:
                    description: What to do with written changes on failure.
                    type: string
                    enum: [Keep, Rollback]
                  progressDeadlineSeconds:
                    description: How long a target may go without progress.
                    type: integer
                    minimum: 1
                    maximum: 86400
                  failAfterBlockedSeconds:
                    description: How long one blocker may last.
                    type: integer
                    minimum: 0
                    maximum: 86400
                  timeoutSeconds:
                    description: How long the whole Operation may run.
                    type: integer
                    minimum: 1
                    maximum: 86400
                  stableSeconds:
                    description: How long each target must stay ready.
                    type: integer
                    minimum: 0
                    maximum: 86400
                  verify:
                    description: Checks for each workload, each with one of http and metric.
                    type: array
                    maxItems: 10
                    items:
                      type: object
                      properties:
                        metric: {type: string}
                        http:
                          type: object
                          required: [port]
                          properties:
                            port: {type: integer, minimum: 1, maximum: 65535}
                            path: {type: string}
          status:
            description: Whether it can be used.
            type: object
            properties:
              conditions:
                description: Ready is False if the spec is invalid, or names a MetricCheck that is missing or invalid.
                type: array
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string, format: date-time}
