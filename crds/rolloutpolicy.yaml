# Generated from Go types by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpolicies.oars-cd.github.io
spec:
  group: oars-cd.github.io
  names:
    kind: RolloutPolicy
    listKind: RolloutPolicyList
    plural: rolloutpolicies
    singular: rolloutpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.stage
      name: Stage
      type: string
    - jsonPath: .status.updated
      name: Updated
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: RolloutPolicy lets a change out to its Applications in stages,
          and halts it when they fail.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              deadline:
                type: string
              haltAfter:
                format: int64
                type: integer
              onHalt:
                type: string
              selector:
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              stages:
                items:
                  properties:
                    approval:
                      type: boolean
                    maxInFlight:
                      x-kubernetes-int-or-string: true
                    name:
                      type: string
                    selector:
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    soak:
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            required:
            - selector
            - stages
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            properties:
              applications:
                items:
                  properties:
                    allowed:
                      type: boolean
                    before:
                      type: string
                    cause:
                      type: string
                    from:
                      type: string
                    name:
                      type: string
                    recalled:
                      format: date-time
                      type: string
                    since:
                      format: date-time
                      type: string
                    stage:
                      type: string
                    state:
                      type: string
                    suspect:
                      type: boolean
                    version:
                      type: string
                  required:
                  - name
                  - stage
                  - state
                  type: object
                type: array
              changedAt:
                format: date-time
                type: string
              halt:
                type: string
              id:
                type: string
              message:
                type: string
              observedGeneration:
                format: int64
                type: integer
              phase:
                type: string
              problems:
                items:
                  type: string
                type: array
              stage:
                type: string
              stages:
                items:
                  properties:
                    applications:
                      format: int64
                      type: integer
                    failed:
                      format: int64
                      type: integer
                    inFlight:
                      format: int64
                      type: integer
                    name:
                      type: string
                    phase:
                      type: string
                    updated:
                      format: int64
                      type: integer
                  required:
                  - name
                  - phase
                  - applications
                  - updated
                  - inFlight
                  - failed
                  type: object
                type: array
              updated:
                type: string
            type: object
        required:
        - metadata
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
