package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Root returns a path in the checkout.
func Root(elements ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", ".."}, elements...)...)
}

// Tool returns the path of a program of hack/tool.sh. The Makefile has that build them before any test's clock runs.
func Tool(name string) (path string, err error) {
	path = Root("bin", "tools", name)
	if _, err = os.Stat(path); err != nil {
		_, err = Run(context.Background(), nil, Root("hack", "tool.sh"), name)
	}
	return path, err
}

// source returns a path in the Cluster API release that a manager was built from.
func source(manager string, elements ...string) (string, error) {
	dir, err := os.ReadFile(Root("bin", "tools", manager+".source"))
	if err != nil {
		return "", fmt.Errorf("%s is missing: run `hack/tool.sh %s`, or use the Makefile", manager, manager)
	}
	return filepath.Join(append([]string{strings.TrimSpace(string(dir))}, elements...)...), nil
}

var built sync.Map

// Build compiles a command of the checkout, with the race detector if the caller has it, and returns its path.
func Build(ctx context.Context, pkg string) (string, error) {
	once, _ := built.LoadOrStore(pkg, sync.OnceValues(func() (string, error) {
		dir, args := Root("bin"), []string{"build"}
		if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			dir, args = Root("bin", "race"), append(args, "-race")
		}
		// Test packages run side by side, and would each link the same binary.
		lock, err := os.Open(Root("cmd"))
		if err != nil {
			return "", err
		}
		defer func() { _ = lock.Close() }()
		if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
			return "", err
		}
		path := filepath.Join(dir, filepath.Base(pkg))
		_, err = Run(context.WithoutCancel(ctx), nil, "go", append(args, "-o", path, pkg)...)
		return path, err
	}))
	return once.(func() (string, error))()
}

// Run runs a program in the checkout with more environment, and returns all that it printed.
func Run(ctx context.Context, env []string, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env = Root(), append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	if err != nil {
		err = errors.Join(fmt.Errorf("%s %s: %w", filepath.Base(program), strings.Join(args, " "), err), errors.New(string(output)))
	}
	return string(output), err
}
