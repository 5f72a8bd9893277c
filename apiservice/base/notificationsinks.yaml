apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notificationsinks.rules.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  group: rules.kube-operations.dev
  # Only an administrator chooses where the server connects.
  scope: Cluster
  names:
    kind: NotificationSink
    listKind: NotificationSinkList
    plural: notificationsinks
    singular: notificationsink
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Format, type: string, jsonPath: .spec.format}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Last Delivery, type: date, jsonPath: .status.lastDeliveryTime}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    schema:
      openAPIV3Schema:
        description: Has the verdicts of Operations POSTed to a URL.
        type: object
        required: [spec]
        properties:
          spec:
            description: Which verdicts to send, where, and in what format.
            type: object
            required: [secretName]
            x-kubernetes-validations:
            - rule: "has(self.repositories) == (self.format in ['GitHub', 'GitLab'])"
              message: repositories is needed with the formats GitHub and GitLab, and only with those
            - rule: "!has(self.repositories) || !has(self.phases) && !has(self.excludeReasons)"
              message: a commit needs every verdict, or its status would stay pending or green after a failure
            properties:
              secretName:
                description: A Secret in the server's namespace, with the key url, and optionally signingKey and ca.crt. GitHub and GitLab need token too.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
              namespaces:
                description: Only Operations in these namespaces. The default is all.
                type: array
                items: {type: string}
              selector:
                description: Only Operations whose labels match.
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
              phases:
                description: Only these verdicts. The default is both.
                type: array
                items: {type: string, enum: [Succeeded, Failed]}
              excludeReasons:
                description: No verdict whose error has one of these reasons, such as Superseded or Cancelled.
                type: array
                items: {type: string}
              events:
                description: What to send besides verdicts. Blocked is sent once a blocker has lasted a minute.
                type: array
                items: {type: string, enum: [Started, Blocked, AwaitingApproval]}
              format:
                description: CloudEvents, Slack for an incoming webhook of a chat, or GitHub or GitLab for commit statuses.
                type: string
                enum: [CloudEvents, Slack, GitHub, GitLab]
                default: CloudEvents
              repositories:
                description: For commit statuses, which namespaces may speak for which repository.
                type: array
                minItems: 1
                items:
                  type: object
                  required: [url, namespaces]
                  properties:
                    url:
                      description: The repository's address, such as https://github.com/acme/shop.
                      type: string
                      pattern: ^https?://[-.:a-zA-Z0-9]+(/[-._a-zA-Z0-9]+){2,}/?$
                    namespaces:
                      type: array
                      items: {type: string}
              statusPrefix:
                description: The start of each commit status's name. The default is the sink's name and a part of its UID.
                type: string
                minLength: 1
                maxLength: 63
          status:
            description: How its deliveries go. It never holds the URL.
            type: object
            properties:
              observedGeneration:
                description: The generation that the server works by.
                type: integer
              lastDeliveryTime:
                description: When a receiver last accepted a notification.
                type: string
                format: date-time
              lastError:
                description: What last went wrong. The condition Ready says whether that is over.
                type: string
              lastErrorTime:
                description: When that was.
                type: string
                format: date-time
              since:
                description: Earlier verdicts are not sent. It moves when a field that selects verdicts changes.
                type: string
                format: date-time
              selection:
                description: An opaque digest of those fields.
                type: string
              conditions:
                description: Ready is False if the Secret is unusable or the last try failed.
                type: array
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
