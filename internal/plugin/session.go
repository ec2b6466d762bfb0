package plugin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

const defaultTimeout = 30 * time.Second

// Flux removes the fields of any manager whose name begins with "kubectl", and the admission policy lets the operator's through.
const fieldManager = "mhc-cli"

// session is the terminal and the flags of one run. A command connects, builds a report from what it gathers, and prints that.
type session struct {
	*printer
	notes *printer
	in    io.Reader

	config             *genericclioptions.ConfigFlags
	output, cluster    string
	allNamespaces, yes bool
}

func (s *session) addFlags(root *cobra.Command) {
	// Here --cluster names a Cluster, as everywhere in Cluster API, and no entry of the kubeconfig.
	s.config.ClusterName, s.config.CacheDir = nil, nil
	s.config.AddFlags(root.PersistentFlags())
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"namespace", "context", "kubeconfig", "as", "request-timeout"}, flag.Name)
	})
	_ = root.RegisterFlagCompletionFunc("context", s.completeContexts)
	_ = root.RegisterFlagCompletionFunc("namespace", s.completeNames(corev1.SchemeGroupVersion.WithKind("Namespace")))
}

// reads gives a command the flags of one that only looks.
func (s *session) reads(command *cobra.Command, moreFormats ...string) *cobra.Command {
	s.addScopeFlags(command, "Look at this Cluster only")
	return s.prints(command, moreFormats...)
}

func (s *session) addScopeFlags(command *cobra.Command, clusterUsage string) {
	command.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	command.Flags().StringVar(&s.cluster, "cluster", "", clusterUsage)
	_ = command.RegisterFlagCompletionFunc("cluster", s.completeNames(clusterv1.GroupVersion.WithKind("Cluster")))
}

func (s *session) prints(command *cobra.Command, moreFormats ...string) *cobra.Command {
	formats := slices.Concat([]string{"wide"}, moreFormats, []string{"json", "yaml"})
	choice := strings.Join(formats[:len(formats)-1], ", ") + " or yaml"
	command.Flags().StringVarP(&s.output, "output", "o", "", "Output format: "+choice)
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	command.PreRunE = func(*cobra.Command, []string) error {
		if s.output != "" && !slices.Contains(formats, s.output) {
			return fmt.Errorf("there is no output format %q: use %s", s.output, choice)
		}
		return nil
	}
	return command
}

func (s *session) asks(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVarP(&s.yes, "yes", "y", false, "Do not ask")
	return command
}

func (s *session) wide() bool { return s.output == "wide" }

// show prints a value in the format that was asked for, or else calls forPeople.
func (s *session) show(value any, forPeople func()) error {
	if s.output == "json" || s.output == "yaml" {
		return s.structured(s.output, value)
	}
	forPeople()
	return nil
}

// connected makes a command's RunE of an act on the management cluster.
func (s *session) connected(act func(context.Context, *management, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		mgmt, err := s.connect(command.Context())
		if err != nil {
			return err
		}
		return act(command.Context(), mgmt, args)
	}
}

func (s *session) restConfig() (*rest.Config, error) {
	config, err := s.config.ToRawKubeConfigLoader().ClientConfig()
	// Without a kubeconfig kubectl's loader falls back on localhost:8080.
	if raw, rawErr := s.config.ToRawKubeConfigLoader().RawConfig(); clientcmd.IsEmptyConfig(err) || err == nil && rawErr == nil && len(raw.Clusters) == 0 && config.Host == clientcmd.ClusterDefaults.Server {
		return nil, errors.New("there is no kubeconfig: set KUBECONFIG or --kubeconfig to that of the management cluster")
	} else if err != nil {
		return nil, err
	}
	config.QPS, config.Burst, config.Timeout, config.WarningHandler = 100, 200, cmp.Or(config.Timeout, defaultTimeout), rest.NoWarnings{}
	return config, nil
}

func (s *session) connect(ctx context.Context) (*management, error) {
	config, err := s.restConfig()
	if err != nil {
		return nil, err
	}
	mgmt := &management{cluster: s.cluster, now: time.Now()}
	if !s.allNamespaces {
		if mgmt.namespace, _, err = s.config.ToRawKubeConfigLoader().Namespace(); err != nil {
			return nil, err
		}
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	mgmt.leases = sync.OnceValues(func() ([]coordinationv1.Lease, error) {
		var list coordinationv1.LeaseList
		err := mgmt.client.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/name": "mhc-manager"})
		return list.Items, err
	})
	mgmt.lastingPoliciesAreGone = sync.OnceValue(func() bool { return admissionPolicyIsGone(ctx, mgmt.client, "fence") })
	mgmt.failoverPoliciesAreGone = sync.OnceValue(func() bool { return admissionPolicyIsGone(ctx, mgmt.client, "failover") })
	mgmt.client, err = client.New(config, client.Options{Scheme: scheme, FieldOwner: fieldManager})
	return mgmt, err
}

// confirm returns an error unless the user agrees.
func (s *session) confirm() error {
	if s.yes {
		return nil
	}
	_, _ = fmt.Fprint(s.notes.out, "Go on? [y/N] ")
	answer, _ := bufio.NewReader(s.in).ReadString('\n')
	if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return nil
	}
	return errors.New("nothing was changed: answer y, or pass --yes")
}

func arguments(least, most int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s; see `%s --help`", command.Name(), what, command.CommandPath())
		}
		return nil
	}
}
