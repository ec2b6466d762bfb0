// Command kubectl-mhc is the kubectl plugin of mhc-manager.
package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/mhc-manager/mhc-manager/internal/plugin"
)

func main() {
	// Libraries would log a server's words to the terminal as they are.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	args := os.Args[1:]
	// kubectl asks a program of this name to complete the plugin's arguments.
	if filepath.Base(os.Args[0]) == "kubectl_complete-mhc" {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	os.Exit(plugin.Run(context.Background(), args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
