// Command mutate plants one fault at a time in the operator, and requires the tests to catch each. It changes no file: the go command builds from an overlay.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func main() {
	ctx, stop := sandbox.Interruptible()
	err := run(ctx, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run plants the faults whose names contain one of some words, or all.
func run(ctx context.Context, words []string) error {
	dir, err := os.MkdirTemp("", "mhc-mutate")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	chosen := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(f.name, word) })
	})
	if len(chosen) == 0 {
		return fmt.Errorf("no fault has %q in its name: see test/mutate/faults.go", words)
	}
	sound, caught := map[suite]bool{}, 0
	for _, f := range chosen {
		if !sound[f.suite] {
			if failure, err := f.suite.run(ctx, ""); err != nil || failure != "" {
				return errors.Join(fmt.Errorf("without any fault, go test %s must pass: %s", f.suite, failure), err)
			}
			sound[f.suite] = true
		}
		overlay, err := f.writeOverlay(dir)
		if err != nil {
			return err
		}
		failure, err := f.suite.run(ctx, overlay)
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		} else if failure != "" {
			caught++
		}
		fmt.Printf("%-62s %s\n", f.name, cmp.Or(failure, "NOT CAUGHT"))
	}
	if fmt.Printf("The tests caught %d of %d faults.\n", caught, len(chosen)); caught < len(chosen) {
		return errors.New("write a test for each fault that was not caught")
	}
	return nil
}

// planted returns the source of a fault's file, with the fault in it.
func (f fault) planted(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, f.file))
	if count := strings.Count(string(source), f.right); err == nil && count != 1 {
		err = fmt.Errorf("%s has %q %d times, and the fault %q needs it once: update test/mutate/faults.go", f.file, f.right, count, f.name)
	}
	return strings.Replace(string(source), f.right, f.wrong, 1), err
}

func (f fault) writeOverlay(dir string) (string, error) {
	source, err := f.planted(".")
	original, pathErr := filepath.Abs(f.file)
	replacement, overlay := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
	encoded, jsonErr := json.Marshal(map[string]map[string]string{"Replace": {original: replacement}})
	return overlay, cmp.Or(err, pathErr, jsonErr, os.WriteFile(replacement, []byte(source), 0o600), os.WriteFile(overlay, encoded, 0o600))
}

// suite is the arguments of go test for some of the tests that `make test` runs.
type suite string

var (
	failedTest    = regexp.MustCompile(`--- FAIL: (\w+)`)
	brokenPromise = regexp.MustCompile(`break the promise that (.*)`)
)

// run returns what failed first, or nothing. Code that does not compile is an error.
func (s suite) run(ctx context.Context, overlay string) (failure string, _ error) {
	command := exec.CommandContext(ctx, "go", append([]string{"test", "-count=1", "-failfast", "-vet=off", "-parallel=12"}, strings.Fields(string(s))...)...)
	if overlay != "" {
		// Tests build the operator themselves, and must get the fault too.
		command.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay)
	}
	output, err := command.CombinedOutput()
	if match := brokenPromise.FindSubmatch(output); match != nil {
		return "simulation: " + string(match[1]), nil
	} else if match := failedTest.FindSubmatch(output); match != nil {
		return string(match[1]), nil
	} else if err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return "", nil
}
