# Turns the built-in controller's refused write into one that changes nothing, which keeps its log clean.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: mhc-manager-quiet-fence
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
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: "[JSONPatch{op: 'add', path: '/status', value: oldObject.status}]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: mhc-manager-quiet-fence
spec:
  policyName: mhc-manager-quiet-fence
