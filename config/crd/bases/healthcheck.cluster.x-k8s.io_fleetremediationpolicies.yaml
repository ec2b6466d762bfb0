---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: fleetremediationpolicies.healthcheck.cluster.x-k8s.io
spec:
  group: healthcheck.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: FleetRemediationPolicy
    listKind: FleetRemediationPolicyList
    plural: fleetremediationpolicies
    shortNames:
    - frpol
    singular: fleetremediationpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="PolicyEnforced")].status
      name: Enforced
      type: string
    - jsonPath: .status.conditions[?(@.type=="PolicyEnforced")].reason
      name: Reason
      type: string
    - jsonPath: .status.clusterCount
      name: Clusters
      type: integer
    - jsonPath: .status.inFlightCount
      name: In flight
      type: integer
    - jsonPath: .spec.limits.maxInFlight
      name: Max
      type: integer
    - jsonPath: .status.heldCount
      name: Held
      type: integer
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
        description: FleetRemediationPolicy gives the Clusters that it selects defaults,
          shared limits, and one pause.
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
            description: FleetRemediationPolicySpec holds the rules. An absent field
              changes nothing.
            properties:
              clusterSelector:
                description: clusterSelector chooses Clusters of any namespace by
                  their labels; {} is all.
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
              defaults:
                description: defaults apply where no RemediationPolicy does, and fill
                  in the fields that one leaves out.
                properties:
                  breaker:
                    description: breaker refines when too much is wrong to repair
                      anything.
                    properties:
                      cluster:
                        description: cluster does the same for all of a Cluster's
                          Machines under this policy, zones or not.
                        properties:
                          minUnhealthy:
                            description: minUnhealthy is their number.
                            format: int32
                            minimum: 1
                            type: integer
                          unhealthyPercent:
                            description: unhealthyPercent is the share of its Machines
                              that have failed or are pending.
                            format: int32
                            maximum: 100
                            minimum: 1
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: set unhealthyPercent, minUnhealthy or both
                          rule: has(self.unhealthyPercent) || has(self.minUnhealthy)
                      cooldownSeconds:
                        description: |-
                          cooldownSeconds holds new repairs after the breaker or an outage clears, a pause
                          ends or a lost connection returns.
                        format: int32
                        minimum: 0
                        type: integer
                      failureDomain:
                        description: failureDomain holds the repairs of a failure
                          domain that seems to be cut off.
                        properties:
                          minUnhealthy:
                            description: minUnhealthy is their number.
                            format: int32
                            minimum: 1
                            type: integer
                          unhealthyPercent:
                            description: unhealthyPercent is the share of its Machines
                              that have failed or are pending.
                            format: int32
                            maximum: 100
                            minimum: 1
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: set unhealthyPercent, minUnhealthy or both
                          rule: has(self.unhealthyPercent) || has(self.minUnhealthy)
                      ignore:
                        description: ignore names Machines that leave both sides of
                          the breaker's sum.
                        items:
                          description: Lifecycle names Machines that are coming or
                            going.
                          enum:
                          - Starting
                          - Deleting
                          type: string
                        maxItems: 2
                        type: array
                        x-kubernetes-list-type: set
                      minAllowed:
                        description: minAllowed is a floor under a percentage limit,
                          after rounding.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  detection:
                    description: detection refines when a Machine counts as failed.
                    properties:
                      flapping:
                        description: flapping fails a Machine whose Node keeps turning
                          unhealthy, each time for less than the timeout.
                        properties:
                          failures:
                            description: failures is how often.
                            format: int32
                            maximum: 50
                            minimum: 2
                            type: integer
                          withinSeconds:
                            description: withinSeconds is the window in which they
                              are counted.
                            format: int32
                            minimum: 1
                            type: integer
                        required:
                        - failures
                        - withinSeconds
                        type: object
                      nodeDeletedGraceSeconds:
                        description: nodeDeletedGraceSeconds is the time that a deleted
                          Node has to register again.
                        format: int32
                        minimum: 0
                        type: integer
                      nodeDeletingTimeoutSeconds:
                        description: nodeDeletingTimeoutSeconds fails a Machine whose
                          Node stays in deletion for so long.
                        format: int32
                        minimum: 1
                        type: integer
                      plannedWork:
                        description: plannedWork holds the repair of a Machine whose
                          Node is being worked on.
                        properties:
                          graceSeconds:
                            description: graceSeconds ends the hold this long after
                              the annotation or taint was first seen, even if that
                              stays.
                            format: int32
                            minimum: 1
                            type: integer
                          nodeAnnotations:
                            description: nodeAnnotations are keys, whatever their
                              values.
                            items:
                              description: Key is that of a taint or an annotation.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[a-zA-Z0-9]([-._a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$
                              type: string
                            maxItems: 10
                            type: array
                            x-kubernetes-list-type: set
                          nodeTaints:
                            description: nodeTaints are keys, whatever their values
                              and effects.
                            items:
                              description: Key is that of a taint or an annotation.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[a-zA-Z0-9]([-._a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$
                              type: string
                            maxItems: 10
                            type: array
                            x-kubernetes-list-type: set
                        required:
                        - graceSeconds
                        type: object
                        x-kubernetes-validations:
                        - message: name a key in nodeAnnotations or nodeTaints
                          rule: has(self.nodeAnnotations) && size(self.nodeAnnotations)
                            > 0 || has(self.nodeTaints) && size(self.nodeTaints) >
                            0
                      provisioningTimeoutSeconds:
                        description: provisioningTimeoutSeconds is the time that a
                          Machine has until its infrastructure is ready. The startup
                          timeout begins after that.
                        format: int32
                        minimum: 1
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
                      unhealthyNodeTaints:
                        description: unhealthyNodeTaints fail a Machine whose Node
                          keeps one of them for too long.
                        items:
                          description: UnhealthyNodeTaint is a taint that a working
                            Node does not keep.
                          properties:
                            key:
                              description: key names the taint, whatever its value
                                and effect.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[a-zA-Z0-9]([-._a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$
                              type: string
                            timeoutSeconds:
                              description: timeoutSeconds runs from when the taint
                                is first seen.
                              format: int32
                              minimum: 0
                              type: integer
                          required:
                          - key
                          - timeoutSeconds
                          type: object
                        maxItems: 10
                        type: array
                        x-kubernetes-list-map-keys:
                        - key
                        x-kubernetes-list-type: map
                      updateGraceSeconds:
                        description: |-
                          updateGraceSeconds holds the repair of a Machine that has been Updating=True for less than this.
                          It begins again when a pause of the Cluster ends.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  mode:
                    description: mode is Enforce (default), or Observe. No RemediationPolicy
                      inherits it.
                    enum:
                    - Enforce
                    - Observe
                    type: string
                  pace:
                    description: pace limits the repairs of each Cluster by itself.
                    properties:
                      maxInFlight:
                        anyOf:
                        - type: integer
                        - type: string
                        description: 'maxInFlight limits the repairs under way per
                          Cluster: a number, or a percentage rounded up.'
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of at least 1, or a percentage
                            from 1% to 100%
                          rule: 'type(self) == int ? self >= 1 && self <= 2147483647
                            : self.matches(''^([1-9][0-9]?|100)%$'')'
                      rate:
                        description: rate limits the repairs that begin in one Cluster.
                        properties:
                          limit:
                            description: limit is the number.
                            format: int32
                            minimum: 1
                            type: integer
                          perSeconds:
                            description: perSeconds is the length.
                            format: int32
                            minimum: 1
                            type: integer
                        required:
                        - limit
                        - perSeconds
                        type: object
                      retry:
                        description: retry slows and then stops a pool whose repairs
                          do not last.
                        properties:
                          backoffSeconds:
                            description: backoffSeconds is the wait after the first
                              of them. It doubles with each further one.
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
                  recovery:
                    description: recovery refines when a repair has worked.
                    properties:
                      healthyForSeconds:
                        description: healthyForSeconds of unbroken health end a repair.
                          Until then it keeps its slot, and a failure goes to the
                          next step.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  rules:
                    description: rules give a cause its own steps. A RemediationPolicy
                      that has rules or steps inherits neither.
                    items:
                      description: Rule gives the causes that it matches their own
                        steps, or none.
                      properties:
                        match:
                          description: match chooses among the conditions, of a Node
                            or a Machine, that the MachineHealthCheck finds unhealthy.
                          properties:
                            conditionType:
                              description: conditionType is the condition's type,
                                letter for letter.
                              maxLength: 316
                              pattern: ^[a-zA-Z0-9]([-./_a-zA-Z0-9]*[a-zA-Z0-9])?$
                              type: string
                            reasonPattern:
                              description: reasonPattern is an RE2 expression that
                                the whole of the condition's reason must match.
                              maxLength: 512
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must be an RE2 expression, like DCGM.*
                                rule: size([''.matches(self)]) == 1
                          type: object
                          x-kubernetes-validations:
                          - message: set conditionType, reasonPattern or both
                            rule: has(self.conditionType) || has(self.reasonPattern)
                        name:
                          description: name is shown in records, messages and metrics.
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9]([-._a-zA-Z0-9]*[a-zA-Z0-9])?$
                          type: string
                        reportOnly:
                          description: reportOnly has the cause reported, and count
                            as no failure.
                          type: boolean
                        steps:
                          description: steps are tried in order.
                          items:
                            description: Step is one attempt at repair.
                            properties:
                              limit:
                                description: limit passes over the step once the Machine
                                  has had it too often.
                                properties:
                                  count:
                                    description: count is how often.
                                    format: int32
                                    minimum: 1
                                    type: integer
                                  withinSeconds:
                                    description: withinSeconds is the window.
                                    format: int32
                                    minimum: 1
                                    type: integer
                                required:
                                - count
                                - withinSeconds
                                type: object
                              skipFor:
                                description: skipFor passes over the step when any
                                  cause at the start of the repair has one of these
                                  reasons.
                                items:
                                  description: VerdictReason is a reason of a Machine's
                                    HealthCheckSucceeded=False.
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
                                description: templateRef names a remediation template
                                  of this namespace.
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
                                description: timeoutSeconds ends the step this long
                                  after its request was made. An Approval step then
                                  goes on unapproved.
                                format: int32
                                minimum: 1
                                type: integer
                              type:
                                description: |-
                                  type is External for a request made from a template, Owner for replacement, or Approval to wait until
                                  the Machine gets the annotation healthcheck.cluster.x-k8s.io/approved.
                                enum:
                                - External
                                - Owner
                                - Approval
                                type: string
                            required:
                            - type
                            type: object
                            x-kubernetes-validations:
                            - message: templateRef is required in an External step,
                                and not allowed in an Owner or Approval step
                              rule: has(self.templateRef) == (self.type == 'External')
                            - message: timeoutSeconds is not allowed in an Owner step
                              rule: self.type != 'Owner' || !has(self.timeoutSeconds)
                            - message: limit is only allowed in an External step
                              rule: self.type == 'External' || !has(self.limit)
                          maxItems: 10
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                          x-kubernetes-validations:
                          - message: 'an Owner step can only be last: it deletes the
                              Machine'
                            rule: 'self.filter(s, s.type == ''Owner'').size() <= (self[size(self)
                              - 1].type == ''Owner'' ? 1 : 0)'
                          - message: an External step that another step follows needs
                              timeoutSeconds
                            rule: 'self.filter(s, s.type == ''External'' && !has(s.timeoutSeconds)).size()
                              <= (self[size(self) - 1].type == ''External'' && !has(self[size(self)
                              - 1].timeoutSeconds) ? 1 : 0)'
                          - message: 'an Approval step cannot be last: put the step
                              that it approves after it'
                            rule: self[size(self) - 1].type != 'Approval'
                      required:
                      - match
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: 'set either steps or reportOnly: true'
                        rule: has(self.steps) != (has(self.reportOnly) && self.reportOnly)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: each rule needs a name of its own
                      rule: self.all(r, self.exists_one(other, other.name == r.name))
                  steps:
                    description: steps are tried in order. Their templates come from
                      the namespace of each MachineHealthCheck.
                    items:
                      description: Step is one attempt at repair.
                      properties:
                        limit:
                          description: limit passes over the step once the Machine
                            has had it too often.
                          properties:
                            count:
                              description: count is how often.
                              format: int32
                              minimum: 1
                              type: integer
                            withinSeconds:
                              description: withinSeconds is the window.
                              format: int32
                              minimum: 1
                              type: integer
                          required:
                          - count
                          - withinSeconds
                          type: object
                        skipFor:
                          description: skipFor passes over the step when any cause
                            at the start of the repair has one of these reasons.
                          items:
                            description: VerdictReason is a reason of a Machine's
                              HealthCheckSucceeded=False.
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
                          description: templateRef names a remediation template of
                            this namespace.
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
                          description: timeoutSeconds ends the step this long after
                            its request was made. An Approval step then goes on unapproved.
                          format: int32
                          minimum: 1
                          type: integer
                        type:
                          description: |-
                            type is External for a request made from a template, Owner for replacement, or Approval to wait until
                            the Machine gets the annotation healthcheck.cluster.x-k8s.io/approved.
                          enum:
                          - External
                          - Owner
                          - Approval
                          type: string
                      required:
                      - type
                      type: object
                      x-kubernetes-validations:
                      - message: templateRef is required in an External step, and
                          not allowed in an Owner or Approval step
                        rule: has(self.templateRef) == (self.type == 'External')
                      - message: timeoutSeconds is not allowed in an Owner step
                        rule: self.type != 'Owner' || !has(self.timeoutSeconds)
                      - message: limit is only allowed in an External step
                        rule: self.type == 'External' || !has(self.limit)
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
                    - message: 'an Approval step cannot be last: put the step that
                        it approves after it'
                      rule: self[size(self) - 1].type != 'Approval'
                  whenOperatorDown:
                    description: |-
                      whenOperatorDown is Hold (default), or HandBack to let Cluster API's built-in controller, which ignores
                      this policy and its limits, take over. Each fleet policy of a Cluster must say so. No RemediationPolicy inherits it.
                    enum:
                    - Hold
                    - HandBack
                    type: string
                type: object
              limits:
                description: limits hold over all selected Clusters together.
                properties:
                  maxInFlight:
                    description: maxInFlight limits the repairs under way.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  rate:
                    description: rate limits the repairs that begin.
                    properties:
                      limit:
                        description: limit is the number.
                        format: int32
                        minimum: 1
                        type: integer
                      perSeconds:
                        description: perSeconds is the length.
                        format: int32
                        minimum: 1
                        type: integer
                    required:
                    - limit
                    - perSeconds
                    type: object
                    x-kubernetes-validations:
                    - message: 'limit must be at most 1000: for more, shorten perSeconds'
                      rule: self.limit <= 1000
                type: object
              priority:
                description: 'priority decides whose defaults a Cluster gets: the
                  highest, then the first by name. Limits and pauses all apply.'
                format: int32
                type: integer
            required:
            - clusterSelector
            type: object
          status:
            description: FleetRemediationPolicyStatus tells what the policy is doing,
              and holds what its limits count. A Cluster or a record is named as NAMESPACE/NAME.
            properties:
              clusterCount:
                description: clusterCount is the number of Clusters on which the policy
                  is in force.
                format: int32
                type: integer
              clusters:
                description: clusters names the first 100 on which the policy is in
                  force.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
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
              held:
                description: held names the first 100 MachineHealthChecks under which
                  a repair waits.
                items:
                  description: HeldInCluster repeats the reason of one MachineHealthCheck's
                    RemediationHeld condition.
                  properties:
                    cluster:
                      type: string
                    healthCheck:
                      type: string
                    reason:
                      type: string
                  required:
                  - cluster
                  - healthCheck
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              heldCount:
                description: heldCount is the number of MachineHealthChecks under
                  which a repair waits, for any reason.
                format: int32
                type: integer
              inFlight:
                description: inFlight names the first 100 MachineRemediations of theirs
                  that have not finished.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              inFlightCount:
                description: inFlightCount is the number of repairs that have not
                  finished, and do not wait for approval.
                format: int32
                type: integer
              namespaces:
                description: namespaces has the counts of each, since an instance
                  may see only one.
                items:
                  description: NamespaceCounts are those of the Clusters in one namespace.
                  properties:
                    clusterCount:
                      description: clusterCount is the number of Clusters on which
                        the policy is in force.
                      format: int32
                      type: integer
                    heldCount:
                      description: heldCount is the number of MachineHealthChecks
                        under which a repair waits, for any reason.
                      format: int32
                      type: integer
                    inFlightCount:
                      description: inFlightCount is the number of repairs that have
                        not finished, and do not wait for approval.
                      format: int32
                      type: integer
                    name:
                      type: string
                    overriddenCount:
                      description: overriddenCount is that of Clusters which get their
                        defaults from another fleet policy.
                      format: int32
                      type: integer
                    unclaimedCount:
                      description: unclaimedCount is that of selected Clusters which
                        the built-in controller has.
                      format: int32
                      type: integer
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                format: int64
                type: integer
              overriddenCount:
                description: overriddenCount is that of Clusters which get their defaults
                  from another fleet policy.
                format: int32
                type: integer
              queue:
                description: queue has the first 500 Clusters that wait for a limit,
                  the next first.
                items:
                  description: QueuedCluster waits for its turn.
                  properties:
                    cluster:
                      type: string
                    controlPlane:
                      description: controlPlane is true when a Machine of its control
                        plane waits. Such Clusters come first.
                      type: boolean
                    instance:
                      type: string
                    since:
                      description: since is when it began to wait, or last had its
                        turn.
                      format: date-time
                      type: string
                  required:
                  - cluster
                  - instance
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              slots:
                description: slots are the repairs that count for limits.maxInFlight,
                  in the order in which they came.
                items:
                  description: FleetSlot is a repair that is under way, or about to
                    be.
                  properties:
                    cluster:
                      type: string
                    record:
                      type: string
                    reservedBy:
                      description: reservedBy names the instance that is about to
                        begin a step.
                      type: string
                    since:
                      description: since is when the repair last moved on. The slot
                        is freed an hour later.
                      format: date-time
                      type: string
                  required:
                  - cluster
                  - record
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              starts:
                description: starts are those that count for limits.rate, the oldest
                  first.
                items:
                  description: FleetStart is a repair that has begun.
                  properties:
                    at:
                      format: date-time
                      type: string
                    cluster:
                      type: string
                    record:
                      type: string
                  required:
                  - at
                  - cluster
                  - record
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unclaimedCount:
                description: unclaimedCount is that of selected Clusters which the
                  built-in controller has.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
