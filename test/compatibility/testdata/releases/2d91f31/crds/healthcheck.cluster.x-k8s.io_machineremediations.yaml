apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: machineremediations.healthcheck.cluster.x-k8s.io
spec:
  group: healthcheck.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: MachineRemediation
    listKind: MachineRemediationList
    plural: machineremediations
    shortNames:
    - mrem
    singular: machineremediation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.machineName
      name: Machine
      type: string
    - jsonPath: .spec.causes[0].reason
      name: Cause
      type: string
    - jsonPath: .spec.steps[-1:].type
      name: Step
      type: string
    - jsonPath: .spec.outcome
      name: Outcome
      type: string
    - jsonPath: .spec.startedAt
      name: Started
      type: date
    - jsonPath: .spec.pool.name
      name: Pool
      priority: 1
      type: string
    - jsonPath: .spec.replacement
      name: Replacement
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              causes:
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      enum:
                      - HasRemediateAnnotation
                      - UnhealthyMachine
                      - NodeDeleted
                      - NodeStartupTimeout
                      - UnhealthyNode
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              clusterName:
                type: string
              clusterUID:
                type: string
              controlPlane:
                type: boolean
              failureDomain:
                type: string
              finishedAt:
                format: date-time
                type: string
              healthCheck:
                type: string
              liftedAt:
                format: date-time
                type: string
              machineName:
                type: string
              machineUID:
                type: string
              message:
                type: string
              nodeName:
                type: string
              outcome:
                enum:
                - Recovered
                - Replaced
                - Withdrawn
                - GaveUp
                type: string
              policy:
                type: string
              pool:
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              relapse:
                properties:
                  at:
                    format: date-time
                    type: string
                  inARow:
                    format: int32
                    type: integer
                  poolTemplate:
                    type: string
                  retryAfter:
                    format: date-time
                    type: string
                  stopped:
                    type: boolean
                required:
                - at
                - inARow
                - retryAfter
                type: object
              replacement:
                type: string
              replacementHealthy:
                type: boolean
              startedAt:
                format: date-time
                type: string
              steps:
                items:
                  properties:
                    endedAt:
                      format: date-time
                      type: string
                    index:
                      format: int32
                      minimum: 0
                      type: integer
                    requestedAt:
                      format: date-time
                      type: string
                    result:
                      enum:
                      - Recovered
                      - MachineDeleted
                      - TimedOut
                      - ProviderGaveUp
                      - ProviderStopped
                      - HandedToOwner
                      - Withdrawn
                      type: string
                    startedAt:
                      format: date-time
                      type: string
                    templateRef:
                      properties:
                        apiVersion:
                          maxLength: 317
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?/[a-z]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        kind:
                          maxLength: 63
                          pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                          type: string
                        name:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    type:
                      enum:
                      - External
                      - Owner
                      type: string
                  required:
                  - index
                  - startedAt
                  - type
                  type: object
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              unhealthySince:
                format: date-time
                type: string
            required:
            - causes
            - clusterName
            - clusterUID
            - healthCheck
            - machineName
            - machineUID
            - startedAt
            - steps
            - unhealthySince
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
status:
  acceptedNames:
    kind: ""
    plural: ""
  conditions: null
  storedVersions: null
