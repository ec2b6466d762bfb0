// Package templates remembers which remediation templates could be read, so that a warning about one costs no read on the way to a repair.
package templates

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// A template is read again when it is asked for after one of these.
	problemLasts = 20 * time.Second
	successLasts = 5 * time.Minute
	// All is forgotten at this interval, or the templates that nothing names any more would be read for ever.
	memory = 24 * time.Hour
)

// Cache is for the templates of one namespace. Its zero value is empty.
type Cache struct {
	mu       sync.Mutex
	problems map[v1beta1.TemplateReference]string
	dueAt    map[v1beta1.TemplateReference]time.Time
	began    time.Time
}

// Problems returns what is known. It has the templates that are due read in the background, and calls changed if that shows anything new.
func (c *Cache) Problems(ctx context.Context, reader client.Reader, namespace string, changed func()) map[v1beta1.TemplateReference]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.began) > memory {
		c.problems, c.dueAt = nil, nil
	}
	var due targets.Needs
	for ref, at := range c.dueAt {
		if time.Now().After(at) {
			due.Templates, c.dueAt[ref] = append(due.Templates, ref), time.Now().Add(problemLasts)
		}
	}
	if !due.None() {
		go func() {
			read := &targets.Snapshot{Key: types.NamespacedName{Namespace: namespace}}
			if read.Fill(ctx, reader, due) == nil && c.Keep(read.Templates) {
				changed()
			}
		}()
	}
	return maps.Clone(c.problems)
}

// Keep takes in live reads, and reports whether they show anything new.
func (c *Cache) Keep(read map[v1beta1.TemplateReference]targets.Template) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ref, template := range read {
		if c.problems == nil {
			c.problems, c.dueAt, c.began = map[v1beta1.TemplateReference]string{}, map[v1beta1.TemplateReference]time.Time{}, time.Now()
		}
		changed = changed || c.problems[ref] != template.Problem
		if c.problems[ref], c.dueAt[ref] = template.Problem, time.Now().Add(successLasts); template.Problem != "" {
			c.dueAt[ref] = time.Now().Add(problemLasts)
		}
	}
	return changed
}
