package compatibility

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// These fields hold words for people, or values that differ from run to run. Only their type is promised.
var unfixed = strings.Fields(`message evidence detail doubt problem what purpose warnings cannotSee stored owner why
	afterSeconds at until deadline since retryAfter startedAt requestedAt endedAt finishedAt liftedAt unhealthySince clusterUID machineUID`)

// pluginOutput runs a command line of the plugin on a World, and returns its JSON.
func pluginOutput(w *rig.World, line string) (output any) {
	w.Helper()
	args := append(strings.Fields(line), "-o", "json", "--kubeconfig", box.Management.Kubeconfig, "-n", w.Key.Namespace)
	printed := run(w.T, "kubectl-mhc", args...)
	w.Must(json.Unmarshal([]byte(strings.ReplaceAll(printed, w.Key.Namespace, anyNamespace)), &output))
	return output
}

// loadForPlugin cuts the plugin off from the Nodes of the objects that are called unreachable.
func loadForPlugin(t *testing.T, r release, objects string) *rig.World {
	w := rig.Real(t, box)
	w.AllowMarks(rig.Any)
	w.AllowRequests(1, rig.Any)
	if load(w, r, objects); objects == "unreachable" {
		w.Delete("Secret", "demo-kubeconfig")
	}
	return w
}

func TestThePluginsJSONKeepsEachFieldAndValue(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for _, file := range glob(t, r.path("output", "*")) {
			objects := strings.TrimSuffix(filepath.Base(file), ".json")
			t.Run(objects, func(t *testing.T) {
				w := loadForPlugin(t, r, objects)
				var released map[string]any
				must(t, json.Unmarshal([]byte(read(t, file)), &released))
				for line, want := range released {
					for _, loss := range losses("", want, pluginOutput(w, line)) {
						t.Errorf("kubectl mhc %s: %s", line, loss)
					}
				}
			})
		}
	})
}

func losses(path string, released, today any) []string {
	field := path[strings.LastIndex(path, ".")+1:]
	if reflect.TypeOf(released) != reflect.TypeOf(today) {
		return []string{fmt.Sprintf("%s was %v, and is %v", path, released, today)}
	}
	if slices.Contains(unfixed, field) {
		return nil
	}
	var found []string
	switch before := released.(type) {
	case map[string]any:
		for name, value := range before {
			found = append(found, losses(path+"."+name, value, today.(map[string]any)[name])...)
		}
	case []any:
		after := today.([]any)
		if len(after) != len(before) {
			return []string{fmt.Sprintf("%s was %v, and is %v", path, before, after)}
		}
		for i := range before {
			found = append(found, losses(fmt.Sprintf("%s[%d]", path, i), before[i], after[i])...)
		}
	default:
		if released != today {
			found = append(found, fmt.Sprintf("%s was %v, and is %v", path, released, today))
		}
	}
	return found
}
