package envtest

import (
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func TestPauseAndResumeTakeASelector(t *testing.T) {
	w := onServer(t)
	run(w, some("a", "b", "going", "kept", "other"))
	for _, name := range some("a", "b", "going", "kept") {
		w.Edit(rig.Machine, name, "metadata: {labels: {rack: '12'}}")
	}
	w.BeginDeletion("going")
	w.Says("pause kept --reason forensics")
	for line, words := range map[string]string{
		"pause -l rack=13": "has the labels rack=13", "pause -l=": "not a label selector", "pause -l rack=12 a": "must be a kind", "resume -l rack=12 mhc mhc": "not both",
		"pause a b": "takes one name", "pause nodes -l rack=12": "machines, mhc or clusters", "pause a --for 2days": "like 30m, 2h or 7d",
	} {
		w.WantExit(1, "", line, words)
	}

	w.Says("pause -l rack=12 --for 2d --reason cabling", "Machine a is paused until", "Machine b is paused until", "going is being deleted already", "kept keeps the pause that it has (forensics)")
	until, err := time.Parse(time.RFC3339, w.GetMachine("b").Annotations[v1beta1.PauseUntilAnnotation])
	w.Must(rig.Require(err == nil && time.Until(until).Round(time.Hour) == 48*time.Hour, "it ends at %s (%v)", until, err))
	w.Must(rig.Require(!hasAnnotation(w, "other", pause) && !hasAnnotation(w, "going", pause) && !hasAnnotation(w, "kept", v1beta1.PauseUntilAnnotation), "too much was paused"))

	w.WantExit(1, "n\n", "resume -l rack=12", "not all set together", "Machine kept (forensics)", "nothing was changed")
	w.Says("resume kept")
	w.Down("a")
	w.WantExit(1, "", "resume machines -l rack=12", "a will at once be")
	w.Must(rig.Require(hasAnnotation(w, "b", pause), "a refused resume was carried out in part"))
	w.AllowMarks("a")
	w.Says("resume -l rack=12 -y", "Machine a is not paused any more", "Machine b is not paused any more")
	w.WantMarked("a")
	w.Says("resume -l rack=12", "The 4 Machines have no pause")
}

func TestPauseAndResumeTakeAWholeCluster(t *testing.T) {
	w := onServer(t)
	other := w.Sibling("other")
	other.Check("others")
	w.Check("second", "selector: {matchLabels: {role: storage}}")
	run(w, some("a"))
	w.Down("a")
	w.WantMarked("a")
	w.WantExit(1, "", "pause demo", "say cluster/demo")
	w.WantExit(1, "", "pause cluster/nope", `is called "nope"`)

	w.Says("pause cluster/demo --for 1d12h", "MachineHealthCheck mhc is paused until", "MachineHealthCheck second is paused until")
	w.WantUnmarked("a")
	w.WantCheck("second", paused, "True")
	w.WantCheck("others", paused, "False")
	w.Says("resume a", "stay paused until you resume them too: mhc/mhc")
	w.WantExit(1, "", "resume cluster demo", "a will at once be")
	w.Says("resume cluster demo --yes", "second is not paused any more")
	w.WantMarked("a")

	w.Says("pause a")
	w.Says("resume --cluster demo", "stay paused until you resume them too: machine/a")
	w.Says("pause --cluster other --for 1h", "others is paused until")
	w.Says("pause clusters -l name=other", "others is paused.")
	w.Annotate(rig.Cluster, "other", pause, "")
	w.Says("resume mhc -l cluster.x-k8s.io/cluster-name=other", "others is not paused any more", "Cluster other has a pause of its own")
	w.WantCheck("mhc", paused, "False")
}
