apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metricchecks.rules.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  group: rules.kube-operations.dev
  # Only an administrator chooses where the server connects, and what it asks.
  scope: Cluster
  names:
    kind: MetricCheck
    listKind: MetricCheckList
    plural: metricchecks
    singular: metriccheck
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Min, type: string, jsonPath: .spec.min}
    - {name: Max, type: string, jsonPath: .spec.max}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    schema:
      openAPIV3Schema:
        description: A Prometheus query whose value must stay in bounds for a workload to succeed.
        type: object
        required: [spec]
        properties:
          spec:
            description: The source, the query and its bounds.
            type: object
            required: [secretName, query]
            properties:
              secretName:
                description: A Secret in the server's namespace, with the key url, and optionally authorization and ca.crt.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
              query:
                description: PromQL that gives one number. It may use $namespace, $workload and $pods, which is a regular expression.
                type: string
                minLength: 1
                maxLength: 4096
              min:
                description: The lowest value that is in bounds, as a string.
                type: string
              max:
                description: The highest value that is in bounds, as a string.
                type: string
              forSeconds:
                description: How long the value must stay in bounds after the rollout.
                type: integer
                minimum: 0
                maximum: 86400
                default: 60
              intervalSeconds:
                description: The time between two samples.
                type: integer
                minimum: 1
                maximum: 86400
                default: 10
              delaySeconds:
                description: How long after the rollout the first sample is taken.
                type: integer
                minimum: 0
                maximum: 86400
                default: 0
          status:
            description: Whether it can be used.
            type: object
            properties:
              conditions:
                description: Ready is False if the spec is invalid, or a trial of the query fails.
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
