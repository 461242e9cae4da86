//go:build unix

package triage

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/compare"
)

func TestANamedPipeKeepsItsName(t *testing.T) {
	data, name := collectorAfter(t, 0), filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		t.Fatal(err)
	}
	go func() { _ = os.WriteFile(name, data, 0o600) }() // the facts show if it fails
	facts, err := Gather(t.Context(), Job{Captures: Captures{CaptureSets: []compare.Capture{{Files: []string{name}}}}})
	if err != nil {
		t.Fatal(err)
	}
	if len(facts.Captures) != 3 || facts.Captures[0].Capture.Inputs[0].Name != name {
		t.Errorf("the points are %+v", facts.Captures)
	}
}
