# These turn the built-in controller's refused write into one that changes nothing, which keeps its log clean.
# They match what those of config/admission match.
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
    expression: >-
      !(request.?options.?fieldManager.orValue('') in ['mhc-manager', request.dryRun ? 'mhc-manager-probe' : 'mhc-manager'])
  - name: claimed-for-good
    expression: >-
      oldObject.?status.?conditions.orValue([]).exists(c, c.type == 'Paused' && has(c.message) &&
      c.message.startsWith('Reconciled by mhc-manager') && !c.message.matches('^[^)]*[)]; lapses '))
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: mhc-manager-quiet-failover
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
  - name: claimed-under-a-renewed-lease
    expression: >-
      (request.dryRun && request.?options.?fieldManager.orValue('') == 'mhc-manager-probe' ? object : oldObject)
      .?status.?conditions.orValue([]).filter(c, c.type == 'Paused' && has(c.message))
      .map(c, c.message.find('^Reconciled by mhc-manager [^)]*[)]; lapses \\S+ after the last renewal of Lease \\S+'))
      .exists(claim, claim.endsWith(' ' + params.metadata.namespace + '/' + params.metadata.name) &&
      !dyn(object.metadata).?managedFields.orValue([]).exists(f, has(f.time) &&
      timestamp(f.time) > timestamp(params.spec.renewTime) + duration(claim.split('; lapses ')[1].split(' ')[0])))
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: "[JSONPatch{op: 'add', path: '/status', value: oldObject.status}]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: mhc-manager-quiet-failover
spec:
  policyName: mhc-manager-quiet-failover
  paramRef:
    namespace: mhc-manager-system
    selector:
      matchLabels: {app.kubernetes.io/name: mhc-manager}
    parameterNotFoundAction: Allow
