package trim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The tables are emptied when full, so that hostile or ever-new values cannot fill memory.
const (
	tableEntries = 2048
	maxKeyBytes  = 2048
)

// table hands out one copy of each value. The standard library's unique package would
// forget a value at the next collection unless every holder kept a handle.
type table[V any] struct {
	mu     sync.Mutex
	values map[string]V
}

func (t *table[V]) share(key string, value V) V {
	if len(key) > maxKeyBytes {
		return value
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if shared, found := t.values[key]; found {
		return shared
	}
	if t.values == nil || len(t.values) >= tableEntries {
		t.values = map[string]V{}
	}
	t.values[key] = value
	return value
}

var (
	sharedStrings table[string]
	sharedMaps    table[map[string]string]
)

// Share returns the one copy of a string that all cached objects hold.
func Share[S ~string](s S) S {
	return S(sharedStrings.share(string(s), string(s)))
}

// ShareMap lets the Machines of a pool hold one map of labels between them.
func ShareMap(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(m)) {
		key.WriteString(name + "=" + strconv.Itoa(len(m[name])) + ":" + m[name])
	}
	return sharedMaps.share(key.String(), m)
}
