---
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
        description: RemediationPolicy paces and escalates the repairs of the MachineHealthChecks
          that it selects.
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
            description: RemediationPolicySpec holds the rules. An absent field changes
              nothing.
            properties:
              breaker:
                description: breaker refines when too much is wrong to repair anything.
                properties:
                  cooldownSeconds:
                    description: |-
                      cooldownSeconds holds new repairs after the breaker or a failure domain clears, a pause
                      ends or a lost connection returns.
                    format: int32
                    minimum: 0
                    type: integer
                  failureDomain:
                    description: failureDomain holds the repairs of a failure domain
                      that seems to be cut off.
                    properties:
                      minUnhealthy:
                        description: minUnhealthy is their number.
                        format: int32
                        minimum: 1
                        type: integer
                      unhealthyPercent:
                        description: unhealthyPercent is the share of the domain's
                          Machines that have failed or are pending.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: set unhealthyPercent, minUnhealthy or both
                      rule: has(self.unhealthyPercent) || has(self.minUnhealthy)
                  ignore:
                    description: ignore names Machines that leave both sides of the
                      breaker's sum.
                    items:
                      description: Lifecycle names Machines that are coming or going.
                      enum:
                      - Starting
                      - Deleting
                      type: string
                    maxItems: 2
                    type: array
                    x-kubernetes-list-type: set
                  minAllowed:
                    description: minAllowed is a floor under a percentage limit, after
                      rounding.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              detection:
                description: detection refines when a Machine counts as failed.
                properties:
                  nodeDeletedGraceSeconds:
                    description: nodeDeletedGraceSeconds is the time that a deleted
                      Node has to register again.
                    format: int32
                    minimum: 0
                    type: integer
                  startupEndsAt:
                    description: |-
                      startupEndsAt is NodeRegistered (default), or NodeReady to keep a Node that has never
                      been Ready under the startup timeout.
                    enum:
                    - NodeRegistered
                    - NodeReady
                    type: string
                  timeoutClock:
                    description: |-
                      timeoutClock is PerStatus (default), or Continuous to keep the clock running while a
                      condition moves between listed statuses.
                    enum:
                    - PerStatus
                    - Continuous
                    type: string
                  updateGraceSeconds:
                    description: |-
                      updateGraceSeconds holds the repair of a Machine that has been Updating=True for less than this.
                      It begins again when a pause of the Cluster ends.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              healthCheckSelector:
                description: |-
                  healthCheckSelector chooses MachineHealthChecks of this namespace; {} is all. It is
                  matched against their labels together with their spec.selector.matchLabels.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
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
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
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
                description: mode is Enforce (default), or Observe to report on the
                  MachineHealthCheck and leave Machines alone.
                enum:
                - Enforce
                - Observe
                type: string
              pace:
                description: pace limits how many repairs run, and how often they
                  are tried again.
                properties:
                  maxInFlight:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'maxInFlight limits the repairs under way per Cluster:
                      a number, or a percentage rounded up.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of at least 1, or a percentage from
                        1% to 100%
                      rule: 'type(self) == int ? self >= 1 && self <= 2147483647 :
                        self.matches(''^([1-9][0-9]?|100)%$'')'
                  retry:
                    description: retry slows and then stops a pool whose repairs do
                      not last.
                    properties:
                      backoffSeconds:
                        description: backoffSeconds is the wait after the first of
                          them. It doubles with each further one.
                        format: int32
                        minimum: 0
                        type: integer
                      limit:
                        description: limit is the number of repairs in a row that
                          did not last, after which the pool is stopped.
                        format: int32
                        minimum: 1
                        type: integer
                      stableSeconds:
                        description: stableSeconds is how long a repair must last
                          to count as a success. The default is 3600.
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: set limit, backoffSeconds or both
                      rule: has(self.limit) || has(self.backoffSeconds)
                type: object
              priority:
                description: 'priority decides between policies on one MachineHealthCheck:
                  the highest applies, then the first by name.'
                format: int32
                type: integer
              steps:
                description: steps are tried in order, in place of the MachineHealthCheck's
                  own action.
                items:
                  description: Step is one attempt at repair.
                  properties:
                    skipFor:
                      description: skipFor passes over the step when any cause at
                        the start of the repair has one of these reasons.
                      items:
                        description: VerdictReason is a reason of a Machine's HealthCheckSucceeded=False.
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
                      description: templateRef names a remediation template of this
                        namespace.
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
                      description: timeoutSeconds ends the step this long after its
                        request was made.
                      format: int32
                      minimum: 1
                      type: integer
                    type:
                      description: type is External for a request made from a template,
                        or Owner for replacement.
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
              whenOperatorDown:
                description: |-
                  whenOperatorDown is Hold (default), or HandBack to let Cluster API's built-in controller, which ignores
                  this policy, take over when mhc-manager is down or cannot serve the Cluster. All of a Cluster's policies must agree.
                enum:
                - Hold
                - HandBack
                type: string
            required:
            - healthCheckSelector
            type: object
          status:
            description: RemediationPolicyStatus tells what the policy is doing. Each
              list holds at most 100 entries.
            properties:
              conditions:
                description: conditions holds PolicyEnforced.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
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
                description: healthCheckCount is the number of MachineHealthChecks
                  on which the policy is in force.
                format: int32
                type: integer
              healthChecks:
                description: healthChecks names them.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              held:
                description: held tells which repairs wait, and why.
                items:
                  description: HeldRepairs repeats the RemediationHeld condition of
                    one MachineHealthCheck.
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
                description: inFlight names the MachineRemediations of those repairs.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              inFlightCount:
                description: inFlightCount is the number of their repairs that have
                  not finished.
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
