apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
    pod-security.kubernetes.io/enforce: restricted
  name: kube-operations
---
apiVersion: v1
kind: ResourceQuota
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: critical-pods
  namespace: kube-operations
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
    - operator: In
      scopeName: PriorityClass
      values:
      - system-cluster-critical
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: records.store.kube-operations.dev
spec:
  group: store.kube-operations.dev
  names:
    kind: Record
    listKind: RecordList
    plural: records
    singular: record
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: >-
          The server's private storage for one Operation or release. Read those instead,
          and never edit a Record.
        properties:
          blobs:
            additionalProperties:
              type: string
            description: Compressed bodies and saved state.
            type: object
          format:
            description: The version of the record's layout.
            type: integer
          state:
            description: The Operation and the identity of its requester.
            type: string
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: readinessrules.rules.kube-operations.dev
spec:
  group: rules.kube-operations.dev
  names:
    kind: ReadinessRule
    listKind: ReadinessRuleList
    plural: readinessrules
    singular: readinessrule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.group
      name: Group
      type: string
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .spec.current
      name: Current
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Says when objects of a kind are ready, for every change that has no `until` of
          its own.
        properties:
          spec:
            description: >-
              The kinds that the rule is for, and CEL expressions over the target's top-level
              fields.
            properties:
              current:
                description: >-
                  A CEL expression that is true once the target is ready. Without one, the kind's
                  usual rule decides that.
                maxLength: 4096
                minLength: 1
                type: string
              failed:
                description: A CEL expression that is true once the target has failed for good.
                maxLength: 4096
                minLength: 1
                type: string
              group:
                description: The API group that the rule is for; empty for the core group.
                maxLength: 253
                type: string
              holdsData:
                description: >-
                  Whether deleting such an object loses something that its manifest cannot make
                  again.
                type: boolean
              ignoreOwned:
                description: Whether the workloads that the target controls are left out of its verdict.
                type: boolean
              inProgress:
                description: A CEL expression that is true while it is too early to tell.
                maxLength: 4096
                minLength: 1
                type: string
              kind:
                description: The kind that the rule is for. Without one, it is for every kind in the group.
                maxLength: 63
                minLength: 1
                type: string
              suspended:
                description: >-
                  A CEL expression that is true once the controller has acknowledged a change
                  that only suspends the target.
                maxLength: 4096
                minLength: 1
                type: string
              trustAtOnce:
                description: >-
                  Whether the controller never says ready early, so that a success need not hold
                  for some seconds.
                type: boolean
              unconfirmed:
                description: >-
                  A CEL expression that is true if the status cannot prove an update, whose
                  success is then Unconfirmed.
                maxLength: 4096
                minLength: 1
                type: string
              waiting:
                description: >-
                  A CEL expression that is true while the target waits by design. The progress
                  deadline stands still meanwhile.
                maxLength: 4096
                minLength: 1
                type: string
            required:
            - group
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: notificationsinks.rules.kube-operations.dev
spec:
  group: rules.kube-operations.dev
  names:
    kind: NotificationSink
    listKind: NotificationSinkList
    plural: notificationsinks
    singular: notificationsink
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.format
      name: Format
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.lastDeliveryTime
      name: Last Delivery
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Has the verdicts of Operations POSTed to a URL.
        properties:
          spec:
            description: Which verdicts to send, where, and in what format.
            properties:
              events:
                description: >-
                  What to send besides verdicts. Blocked is sent once a blocker has lasted a
                  minute.
                items:
                  enum:
                  - Started
                  - Blocked
                  - AwaitingApproval
                  type: string
                type: array
              excludeReasons:
                description: >-
                  No verdict whose error has one of these reasons, such as Superseded or
                  Cancelled.
                items:
                  type: string
                type: array
              format:
                default: CloudEvents
                description: >-
                  CloudEvents, Slack for an incoming webhook of a chat, or GitHub or GitLab for
                  commit statuses.
                enum:
                - CloudEvents
                - Slack
                - GitHub
                - GitLab
                type: string
              namespaces:
                description: Only Operations in these namespaces. The default is all.
                items:
                  type: string
                type: array
              phases:
                description: Only these verdicts. The default is both.
                items:
                  enum:
                  - Succeeded
                  - Failed
                  type: string
                type: array
              repositories:
                description: For commit statuses, which namespaces may speak for which repository.
                items:
                  properties:
                    namespaces:
                      items:
                        type: string
                      type: array
                    url:
                      description: The repository's address, such as https://github.com/acme/shop.
                      pattern: ^https?://[-.:a-zA-Z0-9]+(/[-._a-zA-Z0-9]+){2,}/?$
                      type: string
                  required:
                  - url
                  - namespaces
                  type: object
                minItems: 1
                type: array
              secretName:
                description: >-
                  A Secret in the server's namespace, with the key url, and optionally signingKey
                  and ca.crt. GitHub and GitLab need token too.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              selector:
                description: Only Operations whose labels match.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              statusPrefix:
                description: >-
                  The start of each commit status's name. The default is the sink's name and a
                  part of its UID.
                maxLength: 63
                minLength: 1
                type: string
            required:
            - secretName
            type: object
            x-kubernetes-validations:
            - message: repositories is needed with the formats GitHub and GitLab, and only with those
              rule: has(self.repositories) == (self.format in ['GitHub', 'GitLab'])
            - message: >-
                a commit needs every verdict, or its status would stay pending or green after a
                failure
              rule: "!has(self.repositories) || !has(self.phases) && !has(self.excludeReasons)"
          status:
            description: How its deliveries go. It never holds the URL.
            properties:
              conditions:
                description: Ready is False if the Secret is unusable or the last try failed.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              lastDeliveryTime:
                description: When a receiver last accepted a notification.
                format: date-time
                type: string
              lastError:
                description: What last went wrong. The condition Ready says whether that is over.
                type: string
              lastErrorTime:
                description: When that was.
                format: date-time
                type: string
              observedGeneration:
                description: The generation that the server works by.
                type: integer
              selection:
                description: An opaque digest of those fields.
                type: string
              since:
                description: >-
                  Earlier verdicts are not sent. It moves when a field that selects verdicts
                  changes.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: metricchecks.rules.kube-operations.dev
spec:
  group: rules.kube-operations.dev
  names:
    kind: MetricCheck
    listKind: MetricCheckList
    plural: metricchecks
    singular: metriccheck
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.min
      name: Min
      type: string
    - jsonPath: .spec.max
      name: Max
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A Prometheus query whose value must stay in bounds for a workload to succeed.
        properties:
          spec:
            description: The source, the query and its bounds.
            properties:
              delaySeconds:
                default: 0
                description: How long after the rollout the first sample is taken.
                maximum: 86400
                minimum: 0
                type: integer
              forSeconds:
                default: 60
                description: How long the value must stay in bounds after the rollout.
                maximum: 86400
                minimum: 0
                type: integer
              intervalSeconds:
                default: 10
                description: The time between two samples.
                maximum: 86400
                minimum: 1
                type: integer
              max:
                description: The highest value that is in bounds, as a string.
                type: string
              min:
                description: The lowest value that is in bounds, as a string.
                type: string
              query:
                description: >-
                  PromQL that gives one number. It may use $namespace, $workload and $pods, which
                  is a regular expression.
                maxLength: 4096
                minLength: 1
                type: string
              secretName:
                description: >-
                  A Secret in the server's namespace, with the key url, and optionally
                  authorization and ca.crt.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
            required:
            - secretName
            - query
            type: object
          status:
            description: Whether it can be used.
            properties:
              conditions:
                description: Ready is False if the spec is invalid, or a trial of the query fails.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: operationpolicies.rules.kube-operations.dev
spec:
  group: rules.kube-operations.dev
  names:
    kind: OperationPolicy
    listKind: OperationPolicyList
    plural: operationpolicies
    singular: operationpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.requireApproval
      name: Approval
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Gives defaults to the Operations on some namespaces, and can make them wait for
          approval.
        properties:
          spec:
            description: The namespaces, and what is asked of Operations whose targets are in them.
            properties:
              defaults:
                description: Values for the fields of the spec that a request leaves out.
                properties:
                  failAfterBlockedSeconds:
                    description: How long one blocker may last.
                    maximum: 86400
                    minimum: 0
                    type: integer
                  onFailure:
                    description: What to do with written changes on failure.
                    enum:
                    - Keep
                    - Rollback
                    type: string
                  progressDeadlineSeconds:
                    description: How long a target may go without progress.
                    maximum: 86400
                    minimum: 1
                    type: integer
                  stableSeconds:
                    description: How long each target must stay ready.
                    maximum: 86400
                    minimum: 0
                    type: integer
                  timeoutSeconds:
                    description: How long the whole Operation may run.
                    maximum: 86400
                    minimum: 1
                    type: integer
                  verify:
                    description: Checks for each workload, each with one of http and metric.
                    items:
                      properties:
                        http:
                          properties:
                            path:
                              type: string
                            port:
                              maximum: 65535
                              minimum: 1
                              type: integer
                          required:
                          - port
                          type: object
                        metric:
                          type: string
                      type: object
                    maxItems: 10
                    type: array
                type: object
              namespaceSelector:
                description: Selects further namespaces by their labels.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              namespaces:
                description: The names of the namespaces.
                items:
                  type: string
                minItems: 1
                type: array
              requireApproval:
                description: Whether every write waits until someone other than its requester approves it.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: give namespaces or namespaceSelector; an empty selector selects every namespace
              rule: has(self.namespaces) || has(self.namespaceSelector)
          status:
            description: Whether it can be used.
            properties:
              conditions:
                description: >-
                  Ready is False if the spec is invalid, or names a MetricCheck that is missing
                  or invalid.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: operations-apiserver
  namespace: kube-operations
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: operations-apiserver
  namespace: kube-operations
rules:
- apiGroups:
  - store.kube-operations.dev
  resources:
  - records
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: operations-apiserver
  namespace: kube-operations
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: operations-apiserver
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:cluster
rules:
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1.kube-operations.dev
  resources:
  - apiservices
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resourceNames:
  - extension-apiserver-authentication
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rules.kube-operations.dev
  resources:
  - readinessrules
  - notificationsinks
  - metricchecks
  - operationpolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rules.kube-operations.dev
  resources:
  - notificationsinks/status
  - metricchecks/status
  - operationpolicies/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - view
  resources:
  - clusterroles
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-operations:cluster
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:server
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - endpoints
  - events
  - limitranges
  - namespaces
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  - pods
  - podtemplates
  - replicationcontrollers
  - resourcequotas
  - serviceaccounts
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  - apiextensions.k8s.io
  - apiregistration.k8s.io
  - apps
  - autoscaling
  - batch
  - certificates.k8s.io
  - coordination.k8s.io
  - discovery.k8s.io
  - events.k8s.io
  - flowcontrol.apiserver.k8s.io
  - gateway.networking.k8s.io
  - networking.k8s.io
  - node.k8s.io
  - policy
  - rbac.authorization.k8s.io
  - resource.k8s.io
  - scheduling.k8s.io
  - storage.k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-operations:server
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:auth-delegator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: kube-operations:view
rules:
- apiGroups:
  - kube-operations.dev
  resources:
  - operations
  - releases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kube-operations.dev
  resources:
  - operations/wait
  - operations/longrunning
  - operations/diff
  - operations/log
  verbs:
  - get
- apiGroups:
  - kube-operations.dev
  resources:
  - archivedoperations
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: kube-operations:edit
rules:
- apiGroups:
  - kube-operations.dev
  resources:
  - operations
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - kube-operations.dev
  resources:
  - releases
  verbs:
  - delete
  - deletecollection
- apiGroups:
  - kube-operations.dev
  resources:
  - operations/cancel
  - operations/rollback
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:fleet
rules:
- apiGroups:
  - kube-operations.dev
  resources:
  - archivedoperations
  - archivedoperations/fleet
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:approve
rules:
- apiGroups:
  - kube-operations.dev
  resources:
  - operations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kube-operations.dev
  resources:
  - operations/wait
  - operations/diff
  verbs:
  - get
- apiGroups:
  - kube-operations.dev
  resources:
  - operations/approve
  - operations/cancel
  verbs:
  - create
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: operations-apiserver
  namespace: kube-operations
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-operations
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: operations-apiserver
  namespace: kube-operations
spec:
  ports:
  - name: https
    port: 443
    targetPort: https
  selector:
    app.kubernetes.io/name: kube-operations
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:impersonator
rules:
- apiGroups:
  - ""
  resources:
  - users
  - groups
  - serviceaccounts
  verbs:
  - impersonate
- apiGroups:
  - authentication.k8s.io
  resources:
  - "*"
  verbs:
  - impersonate
- apiGroups:
  - "*"
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:impersonator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-operations:impersonator
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:atomic-config
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - apps
  resources:
  - deployments
  - statefulsets
  - daemonsets
  - replicasets
  verbs:
  - patch
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations:atomic-config
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-operations:atomic-config
subjects:
- kind: ServiceAccount
  name: operations-apiserver
  namespace: kube-operations
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: operations-apiserver
  namespace: kube-operations
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-operations
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kube-operations
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: kube-operations
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
      - args:
        - --secure-port=8443
        - --atomic-config
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: kube-operations:0.2.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 2
          httpGet:
            path: /livez
            port: https
            scheme: HTTPS
          periodSeconds: 2
          terminationGracePeriodSeconds: 2
          timeoutSeconds: 5
        name: server
        ports:
        - containerPort: 8443
          name: https
        readinessProbe:
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 120
          httpGet:
            path: /livez
            port: https
            scheme: HTTPS
          periodSeconds: 1
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: operations-apiserver
      terminationGracePeriodSeconds: 45
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  labels:
    app.kubernetes.io/name: kube-operations
  name: v1.kube-operations.dev
spec:
  group: kube-operations.dev
  groupPriorityMinimum: 1000
  service:
    name: operations-apiserver
    namespace: kube-operations
    port: 443
  version: v1
  versionPriority: 100
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations-observe
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: kubernetes
      namespace: default
      path: /apis/kube-operations.dev/v1/writereviews
      port: 443
  failurePolicy: Ignore
  name: observe.kube-operations.dev
  namespaceSelector:
    matchLabels:
      kube-operations.dev/observe: "true"
  rules:
  - apiGroups:
    - apps
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - deployments
    - statefulsets
    - daemonsets
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - jobs
  sideEffects: NoneOnDryRun
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: kubernetes
      namespace: default
      path: /apis/kube-operations.dev/v1/writereviews
      port: 443
  failurePolicy: Ignore
  name: observe-all.kube-operations.dev
  namespaceSelector:
    matchLabels:
      kube-operations.dev/observe: all
  rules:
  - apiGroups:
    - apps
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - deployments
    - deployments/scale
    - statefulsets
    - statefulsets/scale
    - daemonsets
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - jobs
    - cronjobs
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - services
    - configmaps
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - ingresses
  sideEffects: NoneOnDryRun
  timeoutSeconds: 2
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
  labels:
    app.kubernetes.io/name: kube-operations
  name: kube-operations-config
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: kubernetes
      namespace: default
      path: /apis/kube-operations.dev/v1/configreviews
      port: 443
  failurePolicy: Fail
  matchConditions:
  - expression: >-
      has(object.metadata.labels) && 'kube-operations.dev/config' in
      object.metadata.labels
    name: not-opting-out
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  - expression: "!(request.kind.kind in ['ReplicaSet', 'Job']) || !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)"
    name: not-made-from-another
  name: config.kube-operations.dev
  objectSelector:
    matchExpressions:
    - key: kube-operations.dev/config
      operator: Exists
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - apps
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - deployments
    - statefulsets
    - daemonsets
    - replicasets
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - jobs
    - cronjobs
  sideEffects: NoneOnDryRun
  timeoutSeconds: 25
