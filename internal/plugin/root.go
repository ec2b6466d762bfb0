// Package plugin is `kubectl mhc`. It gathers what the operator gathers, and renders the same Plan.
package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/mhc-manager/mhc-manager/internal/shared/version"
)

// errReported fails a command that has said why already.
var errReported = errors.New("reported")

// Run executes a command line, and returns its exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	s := &session{config: genericclioptions.NewConfigFlags(true), in: streams.In, printer: newPrinter(streams.Out), notes: newPrinter(streams.ErrOut)}
	root := &cobra.Command{
		Use:           "kubectl-mhc",
		Short:         "Explain and steer the repair of Cluster API's Machines",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl mhc"},
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetArgs(args)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	s.addFlags(root)
	root.AddCommand(statusCommand(s), explainCommand(s), historyCommand(s), pauseCommand(s), resumeCommand(s), remediateCommand(s), approveCommand(s), whatIfCommand(s), handbackCommand(s), trialCommand(s), lintCommand(s), replayCommand(s))

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		s.notes.paragraph("error: " + err.Error())
	}
	return 1
}
