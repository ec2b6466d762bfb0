---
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
        description: |-
          MachineRemediation is the operator's record of one repair. It has no status, because
          `clusterctl move` would drop it, and limits depend on the record.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: MachineRemediationSpec tells why a repair began, what was
              tried and how it ended.
            properties:
              approval:
                description: approval is set once its steps have had an Approval that
                  applies. It then waits for a person rather than go on by other steps
                  that ask less.
                enum:
                - TimesOut
                - Required
                type: string
              causes:
                description: causes are as they were when the repair began.
                items:
                  description: Cause is one reason why a Machine failed.
                  properties:
                    conditionReason:
                      type: string
                    conditionType:
                      description: conditionType and conditionReason are those of
                        the condition behind it, which rules match.
                      type: string
                    message:
                      type: string
                    reason:
                      description: VerdictReason is a reason of a Machine's HealthCheckSucceeded=False.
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
                description: clusterUID differs from the Cluster's after a move, which
                  gives every Machine a new UID.
                type: string
              controlPlane:
                type: boolean
              defaultsFrom:
                description: defaultsFrom names the FleetRemediationPolicy that gave
                  the fields which that policy leaves out.
                type: string
              failedAt:
                description: failedAt is when the first timeout ended, if the repair
                  began later.
                format: date-time
                type: string
              failedChecks:
                description: |-
                  failedChecks are the checks that the Machine failed when it was last seen failing. Unlike causes, they
                  follow the repair, and decisions read them. Records of earlier releases have none.
                items:
                  description: FailedCheck identifies a cause without words.
                  properties:
                    name:
                      description: name tells the checks of one reason apart. For
                        a condition it is the type.
                      type: string
                    reason:
                      description: VerdictReason is a reason of a Machine's HealthCheckSucceeded=False.
                      enum:
                      - HasRemediateAnnotation
                      - UnhealthyMachine
                      - NodeDeleted
                      - NodeStartupTimeout
                      - UnhealthyNode
                      type: string
                    since:
                      description: since is when its timeout began.
                      format: date-time
                      type: string
                    status:
                      description: status is that of the condition.
                      type: string
                  required:
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              failureDomain:
                type: string
              finishedAt:
                format: date-time
                type: string
              healthCheck:
                description: healthCheck names the MachineHealthCheck that asked for
                  the repair.
                type: string
              healthySince:
                description: |-
                  healthySince is when, under recovery.healthyForSeconds, the unbroken health of the Machine or its replacement began.
                  On a withdrawn repair that has a rule or asks for approval, it tells that the next failure is another one.
                format: date-time
                type: string
              holds:
                description: holds are what the repair waited for.
                items:
                  description: HoldRecord is a rule that held a repair.
                  properties:
                    rule:
                      type: string
                    seconds:
                      format: int32
                      type: integer
                    since:
                      description: since is when it first did, and seconds for how
                        long in all.
                      format: date-time
                      type: string
                  required:
                  - rule
                  - seconds
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              interruptions:
                description: interruptions are those of the last step.
                properties:
                  pausedAt:
                    description: pausedAt is set while its request has the annotation
                      cluster.x-k8s.io/paused.
                    format: date-time
                    type: string
                  pausedSeconds:
                    description: pausedSeconds do not count for its timeout. resumedAt
                      is the end of the last pause of the Cluster among them.
                    format: int32
                    type: integer
                  repeatedAt:
                    format: date-time
                    type: string
                  repeats:
                    description: repeats counts the times that its mark or request
                      was made again, and repeatedAt is the last of them.
                    format: int32
                    type: integer
                  resumedAt:
                    format: date-time
                    type: string
                type: object
              liftedAt:
                description: |-
                  liftedAt is when the record stopped holding repairs back: the Machine recovered, a
                  person resumed, or the pool's template changed.
                format: date-time
                type: string
              machineName:
                type: string
              machineUID:
                description: |-
                  UID is a type that holds unique ID values, including UUIDs.  Because we
                  don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                  intent and helps make sure that UIDs and names do not get conflated.
                type: string
              message:
                description: message explains the outcome.
                type: string
              nodeName:
                type: string
              outcome:
                description: outcome is absent while the repair is under way.
                enum:
                - Recovered
                - Replaced
                - Withdrawn
                - GaveUp
                type: string
              overLimit:
                description: overLimit are the steps that had reached their limit
                  when the repair began, and so are passed over.
                items:
                  description: StepOverLimit is a step that the Machine had had too
                    often.
                  properties:
                    count:
                      description: count is how often.
                      format: int32
                      type: integer
                    index:
                      description: index is the step's place in the policy, from 0.
                      format: int32
                      type: integer
                    templateRef:
                      description: TemplateReference names a remediation template
                        in the namespace of the object that refers to it.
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
                  required:
                  - count
                  - index
                  - templateRef
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              policy:
                description: policy names the RemediationPolicy in force, or as fleet/NAME
                  the FleetRemediationPolicy that stands in for one.
                type: string
              pool:
                description: pool is the Machine's MachineDeployment, else its owner.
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
                description: relapse is set, under pace.retry, when the repair did
                  not last.
                properties:
                  at:
                    format: date-time
                    type: string
                  inARow:
                    description: inARow counts the pool's relapses since its last
                      lasting repair, this one included.
                    format: int32
                    type: integer
                  poolTemplate:
                    description: poolTemplate is a digest of the pool's template at
                      the time.
                    type: string
                  retryAfter:
                    description: retryAfter is the end of the pool's back-off.
                    format: date-time
                    type: string
                  stopped:
                    description: stopped is true when this relapse reached the retry
                      limit.
                    type: boolean
                required:
                - at
                - inARow
                - retryAfter
                type: object
              reopenedAt:
                description: reopenedAt is when, under pace.rate or a fleet's limits,
                  the repair last began again after it was withdrawn.
                format: date-time
                type: string
              replacement:
                description: replacement names the Machine that took this one's place.
                type: string
              replacementHealthy:
                description: replacementHealthy is true when the repair ended with
                  a healthy replacement.
                type: boolean
              rule:
                description: rule names that of its rules which gave the steps.
                type: string
              startedAt:
                format: date-time
                type: string
              steps:
                items:
                  description: StepRecord is one step as it was carried out.
                  properties:
                    endedAt:
                      format: date-time
                      type: string
                    followedBy:
                      description: followedBy names, in an Approval step, the steps
                        that it asks about, and their rule.
                      type: string
                    index:
                      description: index is the step's place in the policy when it
                        began, from 0.
                      format: int32
                      minimum: 0
                      type: integer
                    requestedAt:
                      description: requestedAt is when the request was made, or the
                        wait for approval began. The step's timeout runs from here.
                      format: date-time
                      type: string
                    result:
                      description: StepResult tells how a step ended.
                      enum:
                      - Recovered
                      - MachineDeleted
                      - TimedOut
                      - ProviderGaveUp
                      - ProviderStopped
                      - HandedToOwner
                      - Withdrawn
                      - Approved
                      type: string
                    startedAt:
                      format: date-time
                      type: string
                    templateRef:
                      description: TemplateReference names a remediation template
                        in the namespace of the object that refers to it.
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
                      description: StepType names who repairs.
                      enum:
                      - External
                      - Owner
                      - Approval
                      type: string
                    void:
                      description: void is true of an Approval step whose result no
                        longer counts, because its repair was withdrawn.
                      type: boolean
                  required:
                  - index
                  - startedAt
                  - type
                  type: object
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              unhealthySince:
                description: unhealthySince is when the oldest cause began.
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
