apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: records.store.kube-operations.dev
  labels:
    app.kubernetes.io/name: kube-operations
spec:
  group: store.kube-operations.dev
  scope: Namespaced
  names:
    kind: Record
    listKind: RecordList
    plural: records
    singular: record
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: The server's private storage for one Operation or release. Read those instead, and never edit a Record.
        type: object
        # A newer release's fields must survive under this release's schema.
        x-kubernetes-preserve-unknown-fields: true
        properties:
          format:
            description: The version of the record's layout.
            type: integer
          state:
            description: The Operation and the identity of its requester.
            type: string
          blobs:
            description: Compressed bodies and saved state.
            type: object
            additionalProperties:
              type: string
