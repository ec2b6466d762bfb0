package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// choice is how pause and resume are told what to act on: by name, by label, or by Cluster.
type choice struct {
	written  string
	selector labels.Selector
}

func (c *choice) addTo(s *session, command *cobra.Command, what string) {
	command.Flags().StringVarP(&c.written, "selector", "l", "", "Act on the Machines with these labels, or after mhc or cluster on those")
	s.addScopeFlags(command, "Look at this Cluster only. Without a name or a selector, act on all of it")
	command.Args = func(command *cobra.Command, args []string) (err error) {
		if len(args) == 0 && s.cluster != "" && !command.Flags().Changed("selector") {
			return nil
		}
		if len(args) == 2 && kindOf(args[0], aMachine, aNode, aCheck, aRecord, aCluster, aPolicy, aFleet) == "" {
			return fmt.Errorf("%s takes one name: for several, use --selector or cluster/NAME", command.Name())
		}
		if !command.Flags().Changed("selector") {
			return arguments(1, 2, what)(command, args)
		}
		if c.selector, err = labels.Parse(c.written); err != nil || c.selector.Empty() {
			return fmt.Errorf("--selector is %q, which is not a label selector like role=worker", c.written)
		}
		return arguments(0, 1, "a name or --selector, not both")(command, args)
	}
}

// find returns the targets. A Cluster stands for all its MachineHealthChecks. named is true for one object that was given by its name.
func (c *choice) find(ctx context.Context, mgmt *management, args []string, kinds ...kind) (found []target, named bool, _ error) {
	clusters, err := mgmt.gather(ctx)
	if err != nil {
		return nil, false, err
	}
	switch written, name, qualified := strings.Cut(strings.Join(args, "/"), "/"); {
	case c.selector != nil:
		found, err = c.selected(mgmt, clusters, args)
	case len(args) == 0:
		found, err = checksOfCluster(mgmt, clusters, mgmt.cluster)
	case qualified && kindOf(written, aCluster) != "":
		found, err = checksOfCluster(mgmt, clusters, name)
	case qualified && kindOf(written, aPolicy) != "":
		found, err = policyIn(mgmt, clusters, name)
		return found, true, err
	default:
		t, err := mgmt.find(clusters, args, kinds...)
		if errors.As(err, &notFound{}) && slices.ContainsFunc(clusters, func(c *cluster) bool { return c.Key.Name == written }) {
			err = fmt.Errorf("%w. For the whole Cluster, say cluster/%s", err, written)
		} else if errors.As(err, &notFound{}) {
			err = orAFleet(err, clusters, written)
		}
		return []target{t}, true, err
	}
	return found, false, err
}

// selected takes no argument, which means Machines, or a kind.
func (c *choice) selected(mgmt *management, clusters []*cluster, args []string) ([]target, error) {
	wanted := aMachine
	if len(args) > 0 {
		if wanted = kindOf(args[0], aMachine, aCheck, aCluster); wanted == "" || strings.Contains(args[0], "/") {
			return nil, fmt.Errorf("with --selector, %q must be a kind: machines, mhc or clusters", args[0])
		}
	}
	found := targetsAmong(clusters, wanted, func(object client.Object) bool { return c.selector.Matches(labels.Set(object.GetLabels())) })
	if len(found) > 0 {
		return found, nil
	}
	if wanted == aCluster {
		wanted += " with a MachineHealthCheck"
	}
	return nil, fmt.Errorf("no %s %s has the labels %s: check them, or pass -n", wanted, mgmt.where(), c.selector)
}

func checksOfCluster(mgmt *management, clusters []*cluster, name string) ([]target, error) {
	found := targetsAmong(clusters, aCluster, func(object client.Object) bool { return object.GetName() == name })
	switch len(clustersOf(found)) {
	case 0:
		return nil, fmt.Errorf("no Cluster with a MachineHealthCheck %s is called %q: check the name, or pass -n", mgmt.where(), name)
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("several namespaces have a Cluster %s: pass -n", name)
}

// policyIn returns the policy once for each Cluster of its namespace.
func policyIn(mgmt *management, clusters []*cluster, name string) (found []target, _ error) {
	for _, c := range clusters {
		if p := named(c.Policies, name); p != nil {
			found = append(found, target{p, aPolicy, c})
		}
	}
	switch {
	case len(found) == 0:
		return nil, orAFleet(fmt.Errorf("no RemediationPolicy %s is called %q, or its namespace has no Cluster: check the name, or pass -n", mgmt.where(), name), clusters, name)
	case len(distinct(found)) > 1:
		return nil, fmt.Errorf("several namespaces have a RemediationPolicy %s: pass -n", name)
	case mgmt.cluster != "":
		return nil, errors.New("a policy is paused and resumed for all of its Clusters: leave --cluster out, or say cluster/" + mgmt.cluster)
	}
	return found, nil
}

// orAFleet adds to the error about a name that a fleet policy has it.
func orAFleet(err error, clusters []*cluster, name string) error {
	if len(clusters) > 0 && named(clusters[0].FleetPolicies(), name) != nil {
		return fmt.Errorf("%w. For the fleet policy, say fleet/%s", err, name)
	}
	return err
}

// distinct returns each object once.
func distinct(targets []target) []target {
	return slices.CompactFunc(slices.Clone(targets), func(a, b target) bool { return a.GetUID() == b.GetUID() })
}

func targetsAmong(clusters []*cluster, wanted kind, chosen func(client.Object) bool) (found []target) {
	for _, each := range clusters {
		for _, machine := range each.Machines {
			if wanted == aMachine && chosen(machine) {
				found = append(found, target{machine, aMachine, each})
			}
		}
		for _, mhc := range each.HealthChecks {
			if wanted == aCheck && chosen(mhc) || wanted == aCluster && each.Cluster != nil && chosen(each.Cluster) {
				found = append(found, target{mhc, aCheck, each})
			}
		}
	}
	return found
}

func clustersOf(targets []target) []*cluster {
	clusters := make([]*cluster, len(targets))
	for i, t := range targets {
		clusters[i] = t.cluster
	}
	return slices.Compact(clusters)
}
