package healthcheck

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

var pauseAnnotations = []string{clusterv1.PausedAnnotation, v1beta1.PauseUntilAnnotation, v1beta1.PauseReasonAnnotation}

// pauseEnd is what the expiry beside a pause asks for now.
type pauseEnd struct {
	remove bool
	// warning tells why a pause outlasts its expiry.
	warning *notice
}

// endOfPause calls failing only once the expiry has passed.
func (d *decision) endOfPause(kind string, object metav1.Object, failing func() []string) pauseEnd {
	value, found := object.GetAnnotations()[v1beta1.PauseUntilAnnotation]
	if !found {
		return pauseEnd{}
	}
	paused := annotated(object, clusterv1.PausedAnnotation)
	until, err := time.Parse(time.RFC3339, strings.TrimSpace(value))
	switch {
	case err != nil && paused:
		return pauseEnd{warning: &notice{"PauseExpiryUnreadable", fmt.Sprintf("%s %s stays paused: %s is %q, which is not a time like 2030-01-31T18:00:00Z",
			kind, object.GetName(), v1beta1.PauseUntilAnnotation, text.Line(value, 60))}}
	case err != nil || !d.reached(until):
		return pauseEnd{}
	case !paused:
		// Left in place, the old expiry would end the next pause at once.
		return pauseEnd{remove: true}
	}
	if names := failing(); len(names) > 0 {
		return pauseEnd{warning: &notice{"PauseOverrun", fmt.Sprintf("%s %s stays paused past %s, because these Machines are not healthy: %s",
			kind, object.GetName(), text.Time(until), strings.Join(text.First(names, 3), ", "))}}
	}
	return pauseEnd{remove: true}
}

// wouldBeRepaired reports whether the end of a pause would put the Machine on the way to a repair.
func wouldBeRepaired(a Assessment) bool {
	return a.State == Failed || a.State == Pending || a.State == Unknown
}

func (d *decision) endOfMachinePause(s *subject) pauseEnd {
	return d.endOfPause("Machine", s.Machine, func() []string {
		if slices.ContainsFunc(s.Assessments, wouldBeRepaired) || d.blind {
			return []string{s.Machine.Name}
		}
		d.confirm(s)
		return nil
	})
}

func (d *decision) endOfCheckPause(c *check) pauseEnd {
	return d.endOfPause("MachineHealthCheck", c.mhc, func() (failing []string) {
		for _, s := range c.selected {
			if s.State != Excluded && !s.deleting() && wouldBeRepaired(*s.assessmentBy(c)) {
				failing = append(failing, s.Machine.Name)
			}
		}
		if len(failing) == 0 && d.initialized && !d.blind && !d.Workload.Listed {
			d.plan.Needs.AllNodes = true
		}
		return failing
	})
}

func (d *decision) expireMachinePause(s *subject) {
	if len(s.Machine.Annotations) > 0 && d.endOfMachinePause(s).remove {
		change := s.change()
		change.RemoveAnnotations = pauseAnnotations
		change.Events = append(change.Events, pauseExpiredEvents("Machine", s.Machine)...)
	}
}

// PauseTerms renders the expiry and the reason beside a pause.
func PauseTerms(object metav1.Object) string {
	terms := ""
	if until := object.GetAnnotations()[v1beta1.PauseUntilAnnotation]; until != "" {
		terms += " until " + text.Line(until, 40)
	}
	if reason := object.GetAnnotations()[v1beta1.PauseReasonAnnotation]; reason != "" {
		terms += " (" + text.Line(reason, 120) + ")"
	}
	return terms
}
