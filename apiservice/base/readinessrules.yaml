apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: readinessrules.rules.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  group: rules.kube-operations.dev
  scope: Cluster
  names:
    kind: ReadinessRule
    listKind: ReadinessRuleList
    plural: readinessrules
    singular: readinessrule
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Group, type: string, jsonPath: .spec.group}
    - {name: Kind, type: string, jsonPath: .spec.kind}
    - {name: Current, type: string, jsonPath: .spec.current, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Says when objects of a kind are ready, for every change that has no `until` of its own.
        type: object
        required: [spec]
        properties:
          spec:
            description: The kinds that the rule is for, and CEL expressions over the target's top-level fields.
            type: object
            required: [group]
            properties:
              group:
                description: The API group that the rule is for; empty for the core group.
                type: string
                maxLength: 253
              kind:
                description: The kind that the rule is for. Without one, it is for every kind in the group.
                type: string
                minLength: 1
                maxLength: 63
              current:
                description: A CEL expression that is true once the target is ready. Without one, the kind's usual rule decides that.
                type: string
                minLength: 1
                maxLength: 4096
              failed:
                description: A CEL expression that is true once the target has failed for good.
                type: string
                minLength: 1
                maxLength: 4096
              inProgress:
                description: A CEL expression that is true while it is too early to tell.
                type: string
                minLength: 1
                maxLength: 4096
              waiting:
                description: A CEL expression that is true while the target waits by design. The progress deadline stands still meanwhile.
                type: string
                minLength: 1
                maxLength: 4096
              unconfirmed:
                description: A CEL expression that is true if the status cannot prove an update, whose success is then Unconfirmed.
                type: string
                minLength: 1
                maxLength: 4096
              suspended:
                description: A CEL expression that is true once the controller has acknowledged a change that only suspends the target.
                type: string
                minLength: 1
                maxLength: 4096
              trustAtOnce:
                description: Whether the controller never says ready early, so that a success need not hold for some seconds.
                type: boolean
              ignoreOwned:
                description: Whether the workloads that the target controls are left out of its verdict.
                type: boolean
              holdsData:
                description: Whether deleting such an object loses something that its manifest cannot make again.
                type: boolean
