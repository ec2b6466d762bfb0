package main

import (
	"testing"
)

func TestEachFaultCanStillBePlanted(t *testing.T) {
	for _, f := range faults {
		if _, err := f.planted("../.."); err != nil {
			t.Error(err)
		}
	}
}
