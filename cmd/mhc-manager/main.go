// Command mhc-manager checks the health of Cluster API's Machines, and hands the unhealthy ones over for repair.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/mhc-manager/mhc-manager/internal/operator"
	"github.com/mhc-manager/mhc-manager/internal/shared/version"
)

func main() {
	if os.Getenv("GOGC") == "" {
		tuneGC()
	}
	flags := pflag.NewFlagSet("mhc-manager", pflag.ExitOnError)
	options := &operator.Options{}
	options.AddFlags(flags)
	showVersion := flags.Bool("version", false, "Print the version and exit.")
	_ = flags.Parse(os.Args[1:])

	var err error
	switch {
	case *showVersion:
		fmt.Println("mhc-manager", version.String())
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q: give a flag its value as in --leader-elect=true, and see --help", flags.Arg(0))
	default:
		err = operator.Run(ctrl.SetupSignalHandler(), options)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mhc-manager:", err)
		os.Exit(1)
	}
}
