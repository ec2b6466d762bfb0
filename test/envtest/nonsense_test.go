package envtest

import (
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestNonsenseIsRefusedAtApplyAndByLint(t *testing.T) {
	w := onServer(t)
	template := "templateRef: " + sandbox.RebootTemplateRef("reboot")
	for spec, field := range map[string]string{
		"mode: observe":                                              "spec.mode",
		"detection: {timeoutClock: Wall}":                            "spec.detection.timeoutClock",
		"detection: {startupEndsAt: Boot}":                           "spec.detection.startupEndsAt",
		"detection: {nodeDeletedGraceSeconds: -1}":                   "spec.detection.nodeDeletedGraceSeconds",
		"detection: {updateGraceSeconds: 30m}":                       "spec.detection.updateGraceSeconds",
		"breaker: {ignore: [Failed]}":                                "spec.breaker.ignore",
		"breaker: {cooldown: 5}":                                     "spec.breaker.cooldown",
		"breaker: {failureDomain: {}}":                               "spec.breaker.failureDomain",
		"breaker: {failureDomain: {unhealthyPercent: 101}}":          "unhealthyPercent",
		"pace: {maxInFlight: 0}":                                     "spec.pace.maxInFlight",
		"pace: {maxInFlight: '2'}":                                   "spec.pace.maxInFlight",
		"pace: {maxInFlight: 101%}":                                  "spec.pace.maxInFlight",
		"pace: {retry: {stableSeconds: 5}}":                          "spec.pace.retry",
		"steps: []":                                                  "spec.steps",
		"steps: [{type: Owner}, " + rig.RebootStep(5) + "]":          "Owner step can only be last",
		"steps: [{type: External}]":                                  "templateRef",
		"steps: [{type: Owner, " + template + "}]":                   "templateRef",
		"steps: [{type: Owner, timeoutSeconds: 5}]":                  "timeoutSeconds",
		"steps: [{type: External, " + template + "}, {type: Owner}]": "needs timeoutSeconds",
		"steps: [{type: Owner, skipFor: [NodeNotFound]}]":            "skipFor",
		"steps: [{type: External, templateRef: {apiVersion: a.b/v1, kind: Reboot, name: r}}]": "must end in Template",

		"detection: {provisioningTimeoutSeconds: 0}":                                                   "spec.detection.provisioningTimeoutSeconds",
		"detection: {nodeDeletingTimeoutSeconds: -1}":                                                  "spec.detection.nodeDeletingTimeoutSeconds",
		"detection: {flapping: {failures: 1, withinSeconds: 60}}":                                      "spec.detection.flapping.failures",
		"detection: {flapping: {failures: 4}}":                                                         "spec.detection.flapping.withinSeconds",
		"detection: {unhealthyNodeTaints: [{key: a}]}":                                                 "unhealthyNodeTaints[0].timeoutSeconds",
		"detection: {unhealthyNodeTaints: [{key: 'a=b:NoSchedule', timeoutSeconds: 5}]}":               "unhealthyNodeTaints[0].key",
		"detection: {unhealthyNodeTaints: [{key: a, timeoutSeconds: 5}, {key: a, timeoutSeconds: 6}]}": "unhealthyNodeTaints[1]",
		"detection: {plannedWork: {nodeAnnotations: [a]}}":                                             "plannedWork.graceSeconds",
		"detection: {plannedWork: {nodeTaints: [], graceSeconds: 5}}":                                  "nodeAnnotations or nodeTaints",
		"detection: {plannedWork: {nodeAnnotations: ['a b'], graceSeconds: 5}}":                        "plannedWork.nodeAnnotations[0]",
		"breaker: {cluster: {}}":                                                                       "spec.breaker.cluster",
		"pace: {rate: {limit: 0, perSeconds: 60}}":                                                     "spec.pace.rate.limit",
		"pace: {rate: {limit: 5}}":                                                                     "spec.pace.rate.perSeconds",
		"recovery: {healthyForSeconds: -1}":                                                            "spec.recovery.healthyForSeconds",

		steps(approvalStep): "Approval step cannot be last",
		steps("{type: Approval, "+template+"}", ownerStep):                                      "templateRef",
		steps("{type: Owner, limit: {count: 1, withinSeconds: 60}}"):                            "limit is only allowed",
		steps("{type: Approval, limit: {count: 1, withinSeconds: 60}}", ownerStep):              "limit is only allowed",
		steps(limitedReboot(0, time.Hour)):                                                      "spec.steps[0].limit.count",
		rules("{name: a, match: {conditionType: A}}"):                                           "either steps or reportOnly",
		rules("{name: a, match: {conditionType: A}, reportOnly: true, steps: [{type: Owner}]}"): "either steps or reportOnly",
		rules("{match: {conditionType: A}, reportOnly: true}"):                                  "spec.rules[0].name",
		rules(agentDown, agentDown):                                                             "a name of its own",
		rules(rule("a", "", ownerStep)):                                                         "spec.rules[0].match",
		rules(rule("a", "reasonPattern: 'DCGM(.*'", ownerStep)):                                 "spec.rules[0].match.reasonPattern",
		rules(rule("a", "conditionType: Ready=False", ownerStep)):                               "spec.rules[0].match.conditionType",
		rules(rule("a", "conditionType: A", ownerStep, ownerStep)):                              "spec.rules[0].steps",
		rules(rule("a", "conditionType: A", approvalStep)):                                      "spec.rules[0].steps",
	} {
		manifest := "{apiVersion: healthcheck.cluster.x-k8s.io/v1beta1, kind: RemediationPolicy, metadata: {name: p}, spec: {healthCheckSelector: {}, " + spec + "}}"
		if stdout, _, code := w.Plugin(manifest, "lint -f -"); code != 1 || rig.Contains(stdout, field) != nil {
			t.Errorf("%s: want lint to fail and name %s, got %s", spec, field, stdout)
		}
		err := sandbox.Create(w.Context(), w.Management, w.Key.Namespace, manifest)
		if err == nil || rig.Contains(err.Error(), field) != nil {
			t.Errorf("%s: want a refusal that names %s, got %v", spec, field, err)
		}
	}
}
