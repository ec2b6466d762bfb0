// Package labelindex finds the selectors that may match some labels, without trying them all.
package labelindex

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Label is a key with a value.
type Label struct{ Key, Value string }

// anyValue is no valid value, and so stands for all.
const anyValue = " any"

// Terms returns what a selector needs for certain: of each term, one label.
func Terms(selector labels.Selector) (terms [][]Label) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.Equals, selection.In:
			var term []Label
			for _, value := range r.ValuesUnsorted() {
				term = append(term, Label{r.Key(), value})
			}
			terms = append(terms, term)
		case selection.Exists:
			terms = append(terms, []Label{{r.Key(), anyValue}})
		default:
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
		places = append(append(places, i.byLabel[Label{key, value}]...), i.byLabel[Label{key, anyValue}]...)
	}
	slices.Sort(places)
	return slices.Compact(places)
}
