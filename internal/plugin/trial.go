package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/internal/shared/trial"
)

const maxLogLine = 1 << 20

// trialLog collects the lines of a dry run.
type trialLog struct {
	lines []trial.Line
	// damaged names each line that cannot be read.
	damaged []string
}

func trialCommand(s *session) *cobra.Command {
	var files []string
	var podNamespace string
	since := text.Duration(7 * 24 * time.Hour)
	command := &cobra.Command{
		Use:               "trial [-f FILE]",
		Short:             "Sum up a dry run: where it agreed with the built-in controller, where not, and why",
		Example:           "  kubectl mhc trial\n  kubectl mhc trial --since 30d -f saved.log",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, more []string) (err error) {
			var log trialLog
			if len(more) > 0 && len(files) == 0 {
				return errors.New("name a saved log with -f FILE")
			} else if len(files) == 0 {
				err = log.readPods(command.Context(), s, podNamespace)
			}
			for _, file := range append(files, more...) {
				err = errors.Join(err, log.readFile(s, file))
			}
			if err != nil {
				return err
			}
			report, err := sumUp(log, time.Duration(since), *s.config.Namespace, s.cluster)
			if err != nil {
				return err
			}
			return s.show(report, func() { printTrial(s, report) })
		},
	}
	command.Flags().StringArrayVarP(&files, "filename", "f", nil, "Read a saved log, or - for standard input, in place of the Pod's")
	command.Flags().StringVar(&podNamespace, "trial-namespace", "mhc-manager-trial", "Namespace of the dry run's Pod")
	command.Flags().Var(&since, "since", "Sum up this much of the log's end, like 36h or 30d. 0 is all")
	return s.reads(command)
}

func (l *trialLog) readFile(s *session, path string) error {
	if path == "-" {
		return l.read("<stdin>", s.in)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w: check the path and its permissions", err)
	}
	return errors.Join(l.read(path, file), file.Close())
}

func (l *trialLog) readPods(ctx context.Context, s *session, namespace string) error {
	config, err := s.restConfig()
	if err != nil {
		return err
	}
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return err
	}
	pods, err := core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=mhc-manager"})
	if err != nil {
		return err
	} else if len(pods.Items) == 0 {
		return fmt.Errorf("namespace %s has no Pod of mhc-manager: start a dry run, or pass --trial-namespace or -f", namespace)
	}
	for _, pod := range pods.Items {
		for _, previous := range []bool{true, false} {
			stream, err := core.Pods(namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: "manager", Previous: previous}).Stream(ctx)
			if err == nil {
				err = errors.Join(l.read(pod.Name, stream), stream.Close())
			}
			// Only a container that has restarted has a previous log.
			if err != nil && !previous {
				return fmt.Errorf("the log of Pod %s cannot be read: %w", pod.Name, err)
			}
		}
	}
	return nil
}

func (l *trialLog) read(name string, content io.Reader) error {
	lines := bufio.NewScanner(transform.NewReader(content, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLogLine)
	for number := 1; lines.Scan(); number++ {
		for written := range strings.SplitSeq(lines.Text(), "\r") {
			if line, ours, ok := trial.Parse(written); ok {
				l.lines = append(l.lines, line)
			} else if ours {
				l.damaged = append(l.damaged, fmt.Sprint(name, ":", number))
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s has a line of over 1 MiB: save the log as `kubectl logs` prints it", name)
	}
	return lines.Err()
}
