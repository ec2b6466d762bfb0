# These disable Cluster API's built-in controller, which ends its pass whenever it has tried to reword
# the Paused condition. Deleting them hands every MachineHealthCheck back to it.
#
# The first holds the claims that never lapse. It has no parameters, so it needs no Lease.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mhc-manager-fence
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups: [cluster.x-k8s.io]
      apiVersions: [v1beta2]
      operations: [UPDATE]
      resources: [machinehealthchecks/status]
  matchConditions:
  - name: written-by-another
    expression: >-
      !(request.?options.?fieldManager.orValue('') in ['mhc-manager', request.dryRun ? 'mhc-manager-probe' : 'mhc-manager'])
  - name: claimed-for-good
    expression: >-
      oldObject.?status.?conditions.orValue([]).exists(c, c.type == 'Paused' && has(c.message) &&
      c.message.startsWith('Reconciled by mhc-manager') && !c.message.matches('^[^)]*[)]; lapses '))
  validations:
  # Cluster API's storage migration writes without changing anything, and must pass.
  - expression: has(object.status) && object.status == oldObject.status
    message: mhc-manager reconciles this MachineHealthCheck, so this refusal is expected
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mhc-manager-fence
spec:
  policyName: mhc-manager-fence
  validationActions: [Deny]
---
# The second holds a claim that names a duration and a Lease, until that Lease has not been renewed for so long.
# CEL has no clock, but the API server has stamped the time of this very write into managedFields.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mhc-manager-failover
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups: [cluster.x-k8s.io]
      apiVersions: [v1beta2]
      operations: [UPDATE]
      resources: [machinehealthchecks/status]
  matchConditions:
  - name: written-by-another
    expression: request.?options.?fieldManager.orValue('') != 'mhc-manager'
  # The operator's probe is a dry run that asks about the claim which it carries.
  - name: claimed-under-a-renewed-lease
    expression: >-
      (request.dryRun && request.?options.?fieldManager.orValue('') == 'mhc-manager-probe' ? object : oldObject)
      .?status.?conditions.orValue([]).filter(c, c.type == 'Paused' && has(c.message))
      .map(c, c.message.find('^Reconciled by mhc-manager [^)]*[)]; lapses \\S+ after the last renewal of Lease \\S+'))
      .exists(claim, claim.endsWith(' ' + params.metadata.namespace + '/' + params.metadata.name) &&
      !dyn(object.metadata).?managedFields.orValue([]).exists(f, has(f.time) &&
      timestamp(f.time) > timestamp(params.spec.renewTime) + duration(claim.split('; lapses ')[1].split(' ')[0])))
  validations:
  - expression: has(object.status) && object.status == oldObject.status
    message: mhc-manager reconciles this MachineHealthCheck, so this refusal is expected
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mhc-manager-failover
spec:
  policyName: mhc-manager-failover
  validationActions: [Deny]
  paramRef:
    namespace: mhc-manager-system
    selector:
      matchLabels: {app.kubernetes.io/name: mhc-manager}
    parameterNotFoundAction: Allow
