package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func resumeCommand(s *session) *cobra.Command {
	var only string
	var wanted choice
	command := s.asks(&cobra.Command{
		Use:               "resume MACHINE | NODE | mhc/NAME | mrem/NAME | policy/NAME | fleet/NAME | cluster/NAME | [mhc | cluster] -l SELECTOR",
		Short:             "End a pause, or lift a retry stop",
		Example:           "  kubectl mhc resume mhc/workers --only pause\n  kubectl mhc resume -l rack=12",
		ValidArgsFunction: s.completeNames(machineKind, checkKind),
		PreRunE: func(*cobra.Command, []string) error {
			if only != "" && only != onlyPause && only != onlyStops {
				return fmt.Errorf("--only is %q: use %s or %s", only, onlyPause, onlyStops)
			}
			return nil
		},
		RunE: s.connected(func(ctx context.Context, mgmt *management, args []string) error {
			if name, ofFleet := wanted.fleetNamed(args); ofFleet {
				return resumeFleet(ctx, s, mgmt, name, only)
			}
			chosen, _, err := wanted.find(ctx, mgmt, args, aMachine, aNode, aCheck, aRecord)
			if err == nil {
				err = mgmt.examine(ctx, clustersOf(chosen)...)
			}
			if err != nil {
				return err
			}
			return resumeTargets(ctx, s, mgmt, chosen, only)
		}),
	})
	wanted.addTo(s, command, "the name of a Machine, a Node, a MachineHealthCheck, a MachineRemediation, a policy or a Cluster")
	command.Flags().StringVar(&only, "only", "", "End only the pause, or lift only the stops: pause or stops. Without it, it asks before doing both")
	_ = command.RegisterFlagCompletionFunc("only", cobra.FixedCompletions([]string{onlyPause, onlyStops}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

const (
	onlyPause = "pause"
	onlyStops = "stops"
)

// resumption is what a resume would change.
type resumption struct {
	paused []target
	stops  []*v1beta1.MachineRemediation
	// risky is true when a repair may start at once.
	risky bool
}

// add works out the targets of one Cluster, and says what would follow there.
func (r *resumption) add(ctx context.Context, s *session, mgmt *management, chosen []target, only string) error {
	c, known := chosen[0].cluster, len(r.paused)
	draft := c.draft()
	for _, t := range chosen {
		if annotated(t, clusterv1.MachineSkipRemediationAnnotation) {
			s.warn(fmt.Sprintf("it stays excluded; to end that: kubectl annotate machine %s %s- -n %s", t.GetName(), clusterv1.MachineSkipRemediationAnnotation, t.GetNamespace()))
		}
		if t.kind == aRecord || !annotated(t, clusterv1.PausedAnnotation) || only == onlyStops {
			continue
		}
		r.paused = append(r.paused, t)
		var object client.Object = named(draft.Machines, t.GetName())
		switch t.kind {
		case aCheck:
			object = named(draft.HealthChecks, t.GetName())
		case aPolicy:
			object = named(draft.Policies, t.GetName())
		default:
		}
		for key := range withoutPause() {
			delete(object.GetAnnotations(), key)
		}
	}
	if c.paused() || c.Cluster != nil && annotated(c.Cluster, clusterv1.PausedAnnotation) {
		s.warn(fmt.Sprintf("Cluster %s has a pause of its own, which stops more than repairs and stays; to end it: kubectl edit cluster %[1]s -n %s", c.Key.Name, c.Key.Namespace))
	}
	var stops []string
	after, err := mgmt.decide(ctx, draft, mgmt.now)
	if only != onlyPause && err == nil {
		stops, after, err = liftStops(ctx, mgmt, chosen, draft)
	}
	for _, name := range stops {
		r.stops = append(r.stops, named(c.Records, name))
	}
	if err != nil {
		return err
	}
	if len(r.paused)+len(stops) > known {
		r.risky = warnOfRepairs(s, c, after) || r.risky
	}
	s.warn(otherPauses(chosen, draft, after))
	return nil
}

// otherPauses names those that go on keeping the chosen Machines, or those of the chosen checks, from repair.
func otherPauses(chosen []target, draft *targets.Snapshot, after *healthcheck.Plan) string {
	names, left := sets.New[string](), sets.New[string]()
	for _, t := range chosen {
		names.Insert(t.GetName())
	}
	for _, m := range after.Machines {
		for _, a := range m.Assessments {
			switch {
			case chosen[0].kind == aMachine && names.Has(m.Machine.Name) && annotated(named(draft.HealthChecks, a.HealthCheck), clusterv1.PausedAnnotation):
				left.Insert("mhc/" + a.HealthCheck)
			case chosen[0].kind == aCheck && names.Has(a.HealthCheck) && annotated(m.Machine, clusterv1.PausedAnnotation):
				left.Insert("machine/" + m.Machine.Name)
			}
		}
	}
	for _, check := range after.HealthChecks {
		if check.Policy != nil && annotated(check.Policy, clusterv1.PausedAnnotation) {
			left.Insert(rpol.Argument(check.Policy.Name))
		}
	}
	for _, policy := range draft.FleetPolicies() {
		if annotated(policy, clusterv1.PausedAnnotation) {
			left.Insert(rpol.FleetPrefix + policy.Name)
		}
	}
	if len(left) == 0 {
		return ""
	}
	return "these stay paused until you resume them too: " + strings.Join(text.First(sets.List(left), 5), ", ")
}

// mixes says, and reports, whether it would do more than the user may have in mind.
func (r *resumption) mixes(s *session) bool {
	var pauses, stops []string
	terms := sets.New[string]()
	for _, t := range r.paused {
		pauses = append(pauses, t.String())
		terms.Insert(healthcheck.PauseTerms(t))
	}
	for _, stop := range r.stops {
		stops = append(stops, stop.Name)
	}
	if len(terms) > 1 {
		s.line(caution, "These pauses were not all set together:")
		for _, t := range r.paused {
			s.line(plain, "  %s%s", t, healthcheck.PauseTerms(t))
		}
	}
	both := len(pauses) > 0 && len(stops) > 0
	if both {
		s.line(caution, "This ends the pause of %s, and also lifts the stops on MachineRemediation %s. To do only one, pass --only pause or --only stops.",
			strings.Join(text.First(pauses, 5), ", "), strings.Join(stops, ", "))
	}
	return both || len(terms) > 1
}

func resumeTargets(ctx context.Context, s *session, mgmt *management, chosen []target, only string) (errs error) {
	var r resumption
	for _, c := range clustersOf(chosen) {
		if err := r.add(ctx, s, mgmt, slices.DeleteFunc(slices.Clone(chosen), func(t target) bool { return t.cluster != c }), only); err != nil {
			return err
		}
	}
	if chosen, r.paused = distinct(chosen), distinct(r.paused); len(r.paused)+len(r.stops) == 0 {
		subject := chosen[0].String() + " has"
		if len(chosen) > 1 {
			subject = fmt.Sprintf("The %d %ss have", len(chosen), chosen[0].kind)
		}
		s.line(plain, "%s %s; nothing was changed.", subject, map[string]string{"": "no pause and no retry stop", onlyPause: "no pause", onlyStops: "no retry stop"}[only])
		return nil
	}
	if r.mixes(s) || r.risky {
		if err := s.confirm(); err != nil {
			return err
		}
	}
	for _, stop := range r.stops {
		if err := mgmt.annotate(ctx, stop, map[string]*string{v1beta1.ResumeAnnotation: new("")}); err != nil {
			return err
		}
		s.line(plain, "The stop on MachineRemediation %s is lifted.", stop.Name)
	}
	for _, t := range r.paused {
		if err := mgmt.annotate(ctx, t.Object, withoutPause()); err != nil {
			errs = errors.Join(errs, err)
		} else {
			s.line(plain, "%s is not paused any more.", t)
		}
	}
	return errs
}

// liftStops annotates, in a draft, each record that holds a target back. It returns their names and the Plan that follows.
func liftStops(ctx context.Context, mgmt *management, chosen []target, draft *targets.Snapshot) ([]string, *healthcheck.Plan, error) {
	var lifted []string
	names := sets.New[string]()
	for _, t := range chosen {
		names.Insert(t.String())
	}
	isChosen := func(k kind, name string) bool { return names.Has(string(k) + " " + name) }
	lift := func(record *v1beta1.MachineRemediation) {
		if !slices.Contains(lifted, record.Name) {
			metav1.SetMetaDataAnnotation(&record.ObjectMeta, v1beta1.ResumeAnnotation, "")
			lifted = append(lifted, record.Name)
		}
	}
	for _, stop := range healthcheck.Stops(draft, mgmt.now) {
		if isChosen(aRecord, stop.Name) || isChosen(aCheck, stop.Spec.HealthCheck) || isChosen(aMachine, stop.Spec.MachineName) || isChosen(aMachine, stop.Spec.Replacement) {
			lift(stop)
		}
	}
	for {
		plan, err := mgmt.decide(ctx, draft, mgmt.now)
		if err != nil {
			return nil, nil, err
		}
		known := len(lifted)
		for _, m := range plan.Machines {
			concerned := isChosen(aMachine, m.Machine.Name) || isChosen(aCheck, m.RepairedBy)
			for _, hold := range m.Holds {
				if stop := named(draft.Records, hold.Record); concerned && stop != nil {
					lift(stop)
				}
			}
		}
		if len(lifted) == known {
			return lifted, plan, nil
		}
	}
}
