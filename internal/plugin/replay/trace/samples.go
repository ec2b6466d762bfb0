package trace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// An answer whose series have one sample each does not show its step.
const assumedStep = 60

// samples are those of all answers. Their times are in seconds since 1970.
type samples struct {
	series map[nodeCondition][]*statusSeries
	// sampled has each instant at which anything was, and so tells a Node that has gone from a gap in the metrics.
	sampled map[int64]struct{}
	// showsHealth is false for a query that returns only faults, where a recovery is a series that ends.
	showsHealth bool
	cluster     string
}

type nodeCondition struct {
	node      *Node
	condition corev1.NodeConditionType
}

// statusSeries is on while a condition has one status.
type statusSeries struct {
	status corev1.ConditionStatus
	reason string
	step   int64
	values []sample
}

// add takes the series of one answer.
func (all *samples) add(b *builder, result []series) error {
	if all.series == nil {
		all.series, all.sampled = map[nodeCondition][]*statusSeries{}, map[int64]struct{}{}
	}
	step := stepOf(result)
	for _, s := range result {
		if len(s.Values) == 0 {
			return errNoAnswer
		}
		if !slices.IsSortedFunc(s.Values, func(a, b sample) int { return cmp.Compare(a.second, b.second) }) {
			return errors.New("the samples of a series are not in order: pass the answer as Prometheus gave it")
		}
		for _, value := range s.Values {
			all.sampled[value.second] = struct{}{}
		}
		if len(s.Metric) == 0 {
			// The count that our query adds.
			all.showsHealth = true
			continue
		}
		if cluster := s.Metric["cluster"]; all.cluster != "" && cluster != "" && cluster != all.cluster {
			return fmt.Errorf("the answer has the clusters %s and %s: choose one in the query", quoted(all.cluster), quoted(cluster))
		}
		all.cluster = cmp.Or(all.cluster, s.Metric["cluster"])
		key, status, err := b.keyOf(s.Metric)
		if err != nil {
			return err
		}
		all.series[key] = append(all.series[key], &statusSeries{status, text.Cut(s.Metric["reason"], maxText), step, s.Values})
	}
	return nil
}

func (b *builder) keyOf(labels map[string]string) (key nodeCondition, status corev1.ConditionStatus, err error) {
	// Where the scrape has a label node, that is the one that kube-state-metrics runs on.
	name := cmp.Or(labels["exported_node"], labels["node"])
	if name == "" || labels["condition"] == "" || labels["status"] == "" {
		return key, "", errors.New("a series lacks one of the labels node, condition and status: query kube_node_status_condition, and keep those")
	}
	if key.node, err = b.node(name, cmp.Or(labels["label_topology_kubernetes_io_zone"], labels["zone"])); err != nil {
		return key, "", err
	}
	if key.condition, err = b.condition(labels["condition"]); err != nil {
		return key, "", err
	}
	status, err = statusOf(labels["status"])
	return key, status, err
}

// stepOf returns the most common distance between two samples.
func stepOf(result []series) int64 {
	counts, step := map[int64]int{}, int64(assumedStep)
	for _, s := range result {
		for i := 1; i < len(s.Values); i++ {
			counts[s.Values[i].second-s.Values[i-1].second]++
		}
	}
	for _, distance := range slices.Sorted(maps.Keys(counts)) {
		if distance > 0 && (counts[distance] > counts[step] || counts[distance] == counts[step] && distance < step) {
			step = distance
		}
	}
	return step
}

// reading is what the series of a condition say together at one instant. It has no status if that is no fault.
type reading struct {
	second, step int64
	status       corev1.ConditionStatus
	reason       string
}

// readingsOf goes by the series that ends last, since that of a kube-state-metrics which has gone can linger for 5 minutes.
func (b *builder) readingsOf(condition corev1.NodeConditionType, all []*statusSeries, unlisted map[string]bool) (readings []reading) {
	type point struct {
		sample
		of *statusSeries
	}
	slices.SortStableFunc(all, func(a, b *statusSeries) int {
		return cmp.Or(cmp.Compare(a.values[len(a.values)-1].second, b.values[len(b.values)-1].second), cmp.Compare(a.values[0].second, b.values[0].second))
	})
	var points []point
	for _, s := range all {
		for _, value := range s.values {
			points = append(points, point{value, s})
		}
	}
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.second, b.second) })
	healthy, listed := b.listed.Healthy(condition), b.listed[condition]
	for len(points) > 0 {
		r, notHealthy := reading{second: points[0].second, step: points[0].of.step}, false
		for ; len(points) > 0 && points[0].second == r.second; points = points[1:] {
			switch p := points[0]; {
			case p.on:
				r.status, r.reason = p.of.status, p.of.reason
			case p.of.status == r.status && p.of.reason == r.reason:
				r.status, r.reason = "", ""
			default:
				notHealthy = notHealthy || p.of.status == healthy
			}
		}
		switch {
		case r.status == "" && notHealthy && condition == corev1.NodeReady:
			// A query for status="true" alone does not say which of the others it was.
			r.status = corev1.ConditionUnknown
		case r.status == "" && notHealthy && len(listed) > 0:
			r.status = listed[0]
		case r.status == healthy:
			r.status, r.reason = "", ""
		case r.status != "" && condition != corev1.NodeReady && !slices.Contains(listed, r.status):
			unlisted[fmt.Sprintf("%s=%s", condition, r.status)] = true
			r.status, r.reason = "", ""
		}
		// Of a time of health, only the first reading is needed.
		if r.status != "" || len(readings) == 0 || readings[len(readings)-1].status != "" {
			readings = append(readings, r)
		}
	}
	return readings
}

func (b *builder) addSamples(all *samples) error {
	if len(all.sampled) == 0 {
		return errors.New("the answer has no sample: check the query's period and labels")
	}
	instants := slices.Sorted(maps.Keys(all.sampled))
	b.From, b.Until = unix(instants[0]), unix(instants[len(instants)-1])
	readings, unlisted, coarsest := map[nodeCondition][]reading{}, map[string]bool{}, int64(0)
	for key, series := range all.series {
		readings[key] = b.readingsOf(key.condition, series, unlisted)
		all.showsHealth = all.showsHealth || slices.ContainsFunc(series, func(s *statusSeries) bool { return b.showsHealth(key.condition, s) })
		for _, s := range series {
			first, last := unix(s.values[0].second), unix(s.values[len(s.values)-1].second+s.step)
			key.node.From, key.node.Until, coarsest = instant.Earliest(key.node.From, first), instant.Latest(key.node.Until, last), max(coarsest, s.step)
		}
	}
	for key, ofCondition := range readings {
		if err := b.addReadings(key, ofCondition, instants, all.showsHealth); err != nil {
			return err
		}
	}
	if coarsest > 0 {
		b.note("Samples are %s apart, so the length of each fault may be off by that.", time.Duration(coarsest)*time.Second)
	}
	if all.showsHealth {
		b.noteGaps(instants, coarsest)
	} else {
		b.note("The answer has only faults, so a gap in the metrics or a deleted Node looks like a recovery. The query in `kubectl mhc replay --help` tells them apart.")
	}
	if len(unlisted) > 0 {
		b.note("Left out, since no check lists them: %s.", namesOf(unlisted))
	}
	return nil
}

func (b *builder) noteGaps(instants []int64, step int64) {
	var missing int64
	for i := 1; i < len(instants) && step > 0; i++ {
		if distance := instants[i] - instants[i-1]; 2*distance > 3*step {
			missing += distance - step
		}
	}
	if missing > 0 {
		b.note("The metrics have gaps of %s in all, whose faults are not known.", duration.HumanDuration(time.Duration(missing)*time.Second))
	}
}

func (b *builder) showsHealth(condition corev1.NodeConditionType, s *statusSeries) bool {
	return slices.ContainsFunc(s.values, func(value sample) bool { return value.on == (s.status == b.listed.Healthy(condition)) })
}

// addReadings lets a fault last through a gap in all metrics, if it is still there afterwards.
func (b *builder) addReadings(key nodeCondition, readings []reading, instants []int64, showsHealth bool) error {
	for i, r := range readings {
		if r.status == "" {
			continue
		}
		s := span{node: key.node, condition: key.condition, State: State{unix(r.second), r.status, r.reason}, end: unix(r.second + r.step), endUnseen: showsHealth}
		if i+1 < len(readings) {
			next := readings[i+1]
			place, _ := slices.BinarySearch(instants, r.second)
			if 2*(next.second-r.second) <= 3*r.step || showsHealth && next.status != "" && instants[place+1] == next.second {
				s.end, s.endUnseen = unix(next.second), false
			}
		}
		b.Until = instant.Latest(b.Until, s.end)
		if last := len(b.spans) - 1; i > 0 && readings[i-1].status == r.status && readings[i-1].reason == r.reason && b.spans[last].end.Equal(s.Since) {
			b.spans[last].end, b.spans[last].endUnseen = s.end, s.endUnseen
		} else if err := b.add(s); err != nil {
			return err
		}
	}
	return nil
}

func unix(second int64) time.Time { return time.Unix(second, 0).UTC() }
