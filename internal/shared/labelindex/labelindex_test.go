package labelindex

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func TestOnlyTheSelectorsThatMayMatchAreCandidates(t *testing.T) {
	written := []string{"", "pool!=p7", "pool in (p7,other)", "gpu", "disk"}
	for i := range 1000 {
		written = append(written, fmt.Sprint("cluster=prod,pool=p", i))
	}
	var terms [][][]Label
	for _, text := range written {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		terms = append(terms, Terms(selector))
	}
	var got []string
	for _, place := range New(terms).Candidates(labels.Set{"cluster": "prod", "pool": "p7", "gpu": "yes"}) {
		got = append(got, written[place])
	}
	if want := []string{"", "pool!=p7", "pool in (p7,other)", "gpu", "cluster=prod,pool=p7"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
