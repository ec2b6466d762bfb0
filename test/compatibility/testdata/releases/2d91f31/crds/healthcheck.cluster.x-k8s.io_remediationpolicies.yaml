apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: remediationpolicies.healthcheck.cluster.x-k8s.io
spec:
  group: healthcheck.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: RemediationPolicy
    listKind: RemediationPolicyList
    plural: remediationpolicies
    shortNames:
    - rpol
    singular: remediationpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="PolicyEnforced")].status
      name: Enforced
      type: string
    - jsonPath: .status.conditions[?(@.type=="PolicyEnforced")].reason
      name: Reason
      type: string
    - jsonPath: .status.healthCheckCount
      name: Checks
      type: integer
    - jsonPath: .status.inFlightCount
      name: In flight
      type: integer
    - jsonPath: .status.held[0].reason
      name: Held by
      type: string
    - jsonPath: .spec.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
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
              breaker:
                properties:
                  cooldownSeconds:
                    format: int32
                    minimum: 0
                    type: integer
                  failureDomain:
                    properties:
                      minUnhealthy:
                        format: int32
                        minimum: 1
                        type: integer
                      unhealthyPercent:
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: set unhealthyPercent, minUnhealthy or both
                      rule: has(self.unhealthyPercent) || has(self.minUnhealthy)
                  ignore:
                    items:
                      enum:
                      - Starting
                      - Deleting
                      type: string
                    maxItems: 2
                    type: array
                    x-kubernetes-list-type: set
                  minAllowed:
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              detection:
                properties:
                  nodeDeletedGraceSeconds:
                    format: int32
                    minimum: 0
                    type: integer
                  startupEndsAt:
                    enum:
                    - NodeRegistered
                    - NodeReady
                    type: string
                  timeoutClock:
                    enum:
                    - PerStatus
                    - Continuous
                    type: string
                  updateGraceSeconds:
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              healthCheckSelector:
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
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: matchExpressions take In or NotIn with values, or Exists
                    or DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in [''In'', ''NotIn''] ? has(e.values) && size(e.values)
                    > 0 : e.operator in [''Exists'', ''DoesNotExist''] && (!has(e.values)
                    || size(e.values) == 0))'
              mode:
                enum:
                - Enforce
                - Observe
                type: string
              pace:
                properties:
                  maxInFlight:
                    anyOf:
                    - type: integer
                    - type: string
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of at least 1, or a percentage from
                        1% to 100%
                      rule: 'type(self) == int ? self >= 1 && self <= 2147483647 :
                        self.matches(''^([1-9][0-9]?|100)%$'')'
                  retry:
                    properties:
                      backoffSeconds:
                        format: int32
                        minimum: 0
                        type: integer
                      limit:
                        format: int32
                        minimum: 1
                        type: integer
                      stableSeconds:
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: set limit, backoffSeconds or both
                      rule: has(self.limit) || has(self.backoffSeconds)
                type: object
              priority:
                format: int32
                type: integer
              steps:
                items:
                  properties:
                    skipFor:
                      items:
                        enum:
                        - HasRemediateAnnotation
                        - UnhealthyMachine
                        - NodeDeleted
                        - NodeStartupTimeout
                        - UnhealthyNode
                        type: string
                      maxItems: 5
                      type: array
                      x-kubernetes-list-type: set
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
                      x-kubernetes-validations:
                      - message: kind must end in Template
                        rule: self.kind.endsWith('Template')
                    timeoutSeconds:
                      format: int32
                      minimum: 1
                      type: integer
                    type:
                      enum:
                      - External
                      - Owner
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: templateRef is required in an External step, and not
                      allowed in an Owner step
                    rule: has(self.templateRef) == (self.type == 'External')
                  - message: timeoutSeconds is not allowed in an Owner step
                    rule: self.type == 'External' || !has(self.timeoutSeconds)
                maxItems: 10
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'an Owner step can only be last: it deletes the Machine'
                  rule: 'self.filter(s, s.type == ''Owner'').size() <= (self[size(self)
                    - 1].type == ''Owner'' ? 1 : 0)'
                - message: an External step that another step follows needs timeoutSeconds
                  rule: 'self.filter(s, s.type == ''External'' && !has(s.timeoutSeconds)).size()
                    <= (self[size(self) - 1].type == ''External'' && !has(self[size(self)
                    - 1].timeoutSeconds) ? 1 : 0)'
            required:
            - healthCheckSelector
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              healthCheckCount:
                format: int32
                type: integer
              healthChecks:
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              held:
                items:
                  properties:
                    healthCheck:
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                  required:
                  - healthCheck
                  - message
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              inFlight:
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              inFlightCount:
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
status:
  acceptedNames:
    kind: ""
    plural: ""
  conditions: null
  storedVersions: null
