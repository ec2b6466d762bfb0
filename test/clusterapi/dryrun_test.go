package clusterapi

import (
	"cmp"
	"testing"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestADryRunWritesNothingAndTellsWhereTheBuiltInDiffers(t *testing.T) {
	t.Parallel()
	w := rig.Live(t, box, "trial")
	w.Must(box.Install(w.Context(), "config/dry-run"))
	readOnly, err := box.Management.As(w.Context(), "mhc-manager-trial", "mhc-manager")
	w.Must(err)
	management, address := w.Proxy(readOnly), sandbox.FreeAddress()
	w.OperatorConfig = management.Config
	machines := w.Provision(3)
	w.Check("mhc", rig.Limit("20%"))
	w.Policy("p", "breaker: {minAllowed: 1}")
	w.Start("--dry-run", "--leader-elect", "--insecure-diagnostics", "--diagnostics-address="+address)
	counted := func(metric, label string) {
		w.Helper()
		w.Await(func() error {
			return rig.Require(w.Scrape(address).Sum("mhc_manager_dry_run_"+metric, label) == 1, "%s has not counted %s:\n%s", metric, label, w.Operator.Log())
		})
	}

	// 20% of 3 is 0 to the built-in controller, and 1 under the policy.
	w.Down(machines[0])
	counted("actions_total", `action="Mark"`)
	counted("differences_total", `difference="OnlyWeWouldRepair"`)

	// This makes the MachineSet wait, and so keeps the built-in controller's mark visible.
	w.EditSpec(rig.Pool, "trial-workers", "remediation: {maxInFlight: 0}")
	w.EditSpec(rig.Policy, "p", "mode: Observe")
	w.EditSpec(rig.Check, "mhc", rig.Limit("100%"))
	w.WantMarked(machines[0])
	counted("differences_total", `difference="OnlyBuiltInRepairs"`)

	w.Must(cmp.Or(
		rig.Contains(w.Operator.Log(), "Dry run: would act", "Dry run: differs", machines[0], "Ready is Unknown", "the built-in controller says TooManyUnhealthy"),
		rig.Require(len(management.Writes()) == 0, "it wrote %v", management.Writes()),
		rig.Require(claim.Of(w.GetCheck("mhc")).Instance == "", "it made a claim")))
}
