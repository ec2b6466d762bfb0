package plugin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/internal/plugin/lint"
	"github.com/mhc-manager/mhc-manager/internal/plugin/replay"
	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// readSettings returns those of each run, and what puts the manifests' variables back into a name.
func (f *replayFlags) readSettings(s *session) (all []replay.Settings, asWritten func(string) string, _ error) {
	var base, manifests lint.Contents
	for i, paths := range append([][]string{f.paths}, slices.Collect(slices.Chunk(f.against, 1))...) {
		var err error
		if manifests, err = readManifests(s, paths, manifests); err != nil {
			return nil, nil, err
		}
		named := f.check
		switch {
		case len(manifests.Checks) > 0:
			if i > 0 && named != "" {
				var matches int
				if named, matches = nameAmong(manifests, named); matches > 1 {
					return nil, nil, fmt.Errorf("%s has several MachineHealthChecks named %s: pass --against only the one to compare", paths[0], named)
				}
			}
		case i == 0:
			return nil, nil, fmt.Errorf("%s holds no MachineHealthCheck, and a policy does nothing without one: add its file with another -f", strings.Join(paths, ", "))
		case !manifests.HasPolicy():
			return nil, nil, fmt.Errorf("%s holds no MachineHealthCheck and no policy: check the path", paths[0])
		default:
			manifests = manifests.WithChecksOf(base)
		}
		settings, err := replay.SettingsOf(manifests, named)
		if err != nil {
			return nil, nil, err
		}
		if len(settings.OtherChecks) > 0 && named == "" && (i == 0 || f.check != "" || !slices.Equal(settings.OtherChecks, all[0].OtherChecks)) {
			remedy := "choose with --check"
			if f.check != "" {
				remedy = fmt.Sprintf("%s has no check named %s, so pass --against only the one to compare", paths[0], f.check)
			}
			s.warn(fmt.Sprintf("the trace is taken to be of the pool that %s selects, and not that of %s: %s", settings.Chosen, strings.Join(text.First(settings.OtherChecks, 5), ", "), remedy))
		}
		if settings.Name = f.nameOf(paths[0]); i == 0 {
			base, settings.Name = manifests, "with policy"
			all = append(all, settings.WithoutPolicy())
		}
		if i > 0 || manifests.HasPolicy() {
			all = append(all, settings)
		}
	}
	return all, manifests.AsWritten, nil
}

// nameAmong returns how other manifests have a check, which may be in another namespace there, or "" if they have none of its name.
func nameAmong(manifests lint.Contents, named string) (_ string, matches int) {
	for _, name := range []string{named, named[strings.LastIndex(named, "/")+1:]} {
		if found := manifests.Find(name); len(found) > 0 {
			return name, len(found)
		}
	}
	return "", 0
}

// nameOf leaves out a run's folders, unless they tell it from another.
func (f *replayFlags) nameOf(path string) string {
	if slices.ContainsFunc(f.against, func(other string) bool { return other != path && filepath.Base(other) == filepath.Base(path) }) {
		return path
	}
	return filepath.Base(path)
}

// readManifests refuses those that lint has an error for, or cannot read in full.
func readManifests(s *session, paths []string, earlier lint.Contents) (lint.Contents, error) {
	linter := earlier.NextLinter()
	if err := lintPaths(s, linter, paths); err != nil {
		return lint.Contents{}, err
	}
	contents, obstacles, doubts := linter.Contents()
	for _, finding := range slices.Concat(obstacles, doubts) {
		printFinding(s.notes, finding)
	}
	if len(obstacles) > 0 {
		return contents, errors.New("these manifests cannot be replayed as they are: correct them, or pass only the check and its policy")
	}
	return contents, nil
}

func (f *replayFlags) readTrace(s *session, listed trace.Listed) (*trace.Trace, error) {
	name, content := "<stdin>", s.in
	if path := f.faults[0]; path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%w: check the path and its permissions", err)
		}
		defer func() { _ = file.Close() }()
		name, content = path, file
	}
	t, err := trace.Read(name, content, listed)
	if err != nil {
		return nil, err
	}
	if f.html != "" && len(t.Faults) > replay.MaxFaultsInPage {
		return nil, fmt.Errorf("a page can show %d faults, and the trace has %d: take a shorter period, or leave out --html", replay.MaxFaultsInPage, len(t.Faults))
	}
	for _, entry := range f.RebootCures {
		if entry != replay.CuresAll && !slices.ContainsFunc(t.Faults, func(fault *trace.Fault) bool {
			return slices.ContainsFunc(fault.States, func(state trace.State) bool { return replay.Matches(entry, fault, state) })
		}) {
			s.warn(fmt.Sprintf("--reboot-cures names %q, and no fault has that reason or condition: check its spelling", entry))
		}
	}
	return t, nil
}
