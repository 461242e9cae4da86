package compare

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
)

// Emulated hosts stall and queue as no simulated hop does. The ledgers hold what the lab's switch did.
func TestSoftRoCECapturesAgreeWithTheirLedgers(t *testing.T) {
	ledgers, _ := filepath.Glob("../../testdata/pcaps/softroce/*/ledger.json")
	if len(ledgers) == 0 {
		t.Fatal("no ledgers")
	}
	for _, path := range ledgers {
		folder := filepath.Dir(path)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			var ledger struct{ Switch map[string]uint64 }
			data, err := os.ReadFile(path)
			if err == nil {
				err = json.Unmarshal(data, &ledger)
			}
			if err != nil {
				t.Fatal(err)
			}
			a, b, did := load(t, folder, "a"), load(t, folder, "b"), ledger.Switch
			hop := mustRun(t, files{a, b}.points()).Hops[0]
			for direction, d := range map[string]Direction{"a_to_b": hop.Forward, "b_to_a": hop.Reverse} {
				// A drop before the first packet that arrived lies outside the window.
				if dropped := did["dropped_"+direction]; d.Lost+d.Unjudged != dropped || d.Matched != did["frames_"+direction]-dropped || d.Duplicated > 0 {
					t.Errorf("%s: %+v and %d unjudged; the switch did %v", direction, d.Counts, d.Unjudged, did)
				}
			}
			if got := hop.Forward.Reordered + hop.Reverse.Reordered; got != did["swapped"] {
				t.Errorf("%d reordered, want %d", got, did["swapped"])
			}

			// A capture that begins or ends among resends must not invent drops.
			a.records, b.records = a.records[:len(a.records)*4/5], b.records[len(b.records)/5:]
			hop = mustRun(t, files{a, b}.points()).Hops[0]
			if hop.Forward.Lost > did["dropped_a_to_b"] || hop.Reverse.Lost > did["dropped_b_to_a"] {
				t.Errorf("in part: %d and %d lost; the switch did %v", hop.Forward.Lost, hop.Reverse.Lost, did)
			}
		})
	}
}

func load(t *testing.T, folder, name string) *file {
	source, err := capture.Open(t.Context(), []string{filepath.Join(folder, name+".pcap.gz")}, capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	f := &file{name: name}
	for r, err := source.Next(); err == nil; r, err = source.Next() {
		f.keep(r)
	}
	return f
}
