package plugin

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mhc-manager/mhc-manager/internal/plugin/lint"
)

func lintCommand(s *session) *cobra.Command {
	var paths []string
	command := &cobra.Command{
		Use:     "lint -f FILE | DIR | -",
		Short:   "Find mistakes in health checks and policies, without a cluster",
		Example: "  kubectl mhc lint -f clusters/\n  helm template ./chart | kubectl mhc lint -f -",
		RunE: func(_ *cobra.Command, more []string) error {
			// A shell expands `-f *.yaml` to one flag and many arguments.
			if paths = append(paths, more...); len(paths) == 0 {
				return errors.New("name what to lint with -f FILE, -f DIR or -f -")
			}
			var linter lint.Linter
			unread := lintPaths(s, &linter, paths)
			report := linter.Finish()
			if err := errors.Join(unread, s.show(report, func() { printFindings(s, report) })); err != nil || report.Count(lint.Error) == 0 {
				return err
			}
			return errReported
		},
	}
	command.Flags().StringArrayVarP(&paths, "filename", "f", nil, "A file, a directory to search for .yaml, .yml and .json files, or - for standard input")
	return s.prints(command)
}

func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// lintPaths lists all files first, since the last may say that the first is a patch.
func lintPaths(s *session, linter *lint.Linter, roots []string) error {
	files, errs := make([][]string, len(roots)), make([]error, len(roots))
	for i, root := range roots {
		if root != "-" {
			files[i], errs[i] = filesUnder(root, linter)
		}
	}
	patches := lint.PatchesAmong(slices.Concat(files...))
	for i, root := range roots {
		if root == "-" {
			linter.Add("<stdin>", s.in)
			continue
		}
		found := false
		for _, path := range files[i] {
			if add := adderOf(linter, path, path == root, patches); add != nil {
				found, errs = true, append(errs, addFile(path, add))
			}
		}
		if !found && errs[i] == nil {
			errs[i] = fmt.Errorf("%s holds no .yaml, .yml or .json file: check the path", root)
		}
	}
	return errors.Join(errs...)
}

// adderOf returns how a file is linted, or nil for one that is no manifest. A file that the user has named is taken for one.
func adderOf(linter *lint.Linter, path string, isNamed bool, patches lint.Patches) func(string, io.Reader) {
	switch target, isPatch := patches[path]; {
	case !isNamed && lint.IsTemplate(path):
		return linter.AddTemplate
	case isPatch:
		return func(path string, content io.Reader) { linter.AddPatch(path, content, target) }
	case isNamed, hasExtension(path, ".yaml", ".yml"), filepath.Base(path) == lint.PlainKustomization:
		return linter.Add
	case hasExtension(path, ".json"):
		return linter.AddIfManifest
	}
	return nil
}

func addFile(path string, add func(string, io.Reader)) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w: check the path and its permissions", err)
	}
	add(path, file)
	return file.Close()
}

func filesUnder(root string, linter *lint.Linter) (files []string, errs error) {
	if !isDir(root) {
		return []string{root}, nil
	}
	// The separator makes the walk follow a root that is a link.
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			errs = errors.Join(errs, err)
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
		case entry.Type()&fs.ModeSymlink != 0 && isDir(path):
			linter.SkipFolder(path)
		default:
			files = append(files, path)
		}
		return nil
	})
	return files, errs
}

func printFinding(p *printer, f lint.Finding) {
	field := ""
	if f.Field != "" {
		field = f.Field + ": "
	}
	p.line(map[lint.Severity]tone{lint.Error: bad, lint.Warning: caution}[f.Severity], "%s:%d: %s: %s%s", f.File, f.Line, f.Severity, field, f.Message)
}

func printFindings(s *session, report lint.Report) {
	for _, finding := range report.Findings {
		printFinding(s.printer, finding)
	}
	if report.PoolsPassedOver {
		s.line(plain, "Selectors and limits were not compared with the pools, which a kustomization, a template or an unreadable file may change.")
	}
	passedOver := ""
	if report.PassedOver > 0 {
		passedOver = fmt.Sprintf(" Passed over: %d.", report.PassedOver)
	}
	s.line(plain, "Health checks and policies: %d.%s Errors: %d. Warnings: %d.", report.Checked, passedOver, report.Count(lint.Error), report.Count(lint.Warning))
}
