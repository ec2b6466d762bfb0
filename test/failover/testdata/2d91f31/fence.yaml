# Parks Cluster API's built-in controller, which ends its pass whenever it has tried to reword
# the Paused condition. Deleting these two objects hands every MachineHealthCheck back to it.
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
    expression: "!(has(request.options) && has(request.options.fieldManager) && request.options.fieldManager == 'mhc-manager')"
  - name: claimed
    expression: >-
      has(oldObject.status) && has(oldObject.status.conditions) &&
      oldObject.status.conditions.exists(c, c.type == 'Paused' && has(c.message) && c.message.startsWith('Reconciled by mhc-manager'))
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
