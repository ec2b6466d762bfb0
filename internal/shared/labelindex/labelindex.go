// Package labelindex finds the selectors that may match some labels, without trying them all.
package labelindex

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Label is a key with a value.
type Label struct{ Key, Value string }

// Terms returns what a selector needs for certain: of each term, one label. A term that is not valid is left out.
func Terms(selector metav1.LabelSelector) [][]Label {
	var terms [][]Label
	add := func(key string, values ...string) {
		var term []Label
		for _, value := range values {
			if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
				return
			}
			term = append(term, Label{key, value})
		}
		if len(term) > 0 {
			terms = append(terms, term)
		}
	}
	for key, value := range selector.MatchLabels {
		add(key, value)
	}
	for _, expression := range selector.MatchExpressions {
		if expression.Operator == metav1.LabelSelectorOpIn {
			add(expression.Key, expression.Values...)
		}
	}
	return terms
}

// Index holds the places of selectors in a list, each under its rarest term.
type Index struct {
	byLabel   map[Label][]int
	unindexed []int
}

// New takes the Terms of each selector.
func New(selectors [][][]Label) Index {
	uses := map[Label]int{}
	for _, terms := range selectors {
		for _, label := range slices.Concat(terms...) {
			uses[label]++
		}
	}
	cost := func(term []Label) (sum int) {
		for _, label := range term {
			sum += uses[label]
		}
		return sum
	}
	index := Index{byLabel: map[Label][]int{}}
	for place, terms := range selectors {
		if len(terms) == 0 {
			index.unindexed = append(index.unindexed, place)
			continue
		}
		for _, label := range slices.MinFunc(terms, func(a, b []Label) int { return cost(a) - cost(b) }) {
			index.byLabel[label] = append(index.byLabel[label], place)
		}
	}
	return index
}

// Candidates returns, in order, the places of all selectors that match a set of labels, and of some that do not.
func (i Index) Candidates(set map[string]string) []int {
	places := slices.Clone(i.unindexed)
	for key, value := range set {
		places = append(places, i.byLabel[Label{key, value}]...)
	}
	slices.Sort(places)
	return slices.Compact(places)
}
