package compare

import (
	"context"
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
			var points []Point
			for _, name := range []string{"a", "b"} {
				points = append(points, Point{name, func(ctx context.Context) (capture.Source, error) {
					return capture.Open(ctx, []string{filepath.Join(folder, name+".pcap.gz")}, capture.Options{})
				}})
			}
			hop, did := mustRun(t, points).Hops[0], ledger.Switch
			for way, d := range map[string]Direction{"a_to_b": hop.Forward, "b_to_a": hop.Reverse} {
				// A drop before the first packet that arrived lies outside the window.
				if dropped := did["dropped_"+way]; d.Lost+d.Unjudged != dropped || d.Matched != did["frames_"+way]-dropped || d.Duplicated > 0 {
					t.Errorf("%s: %+v and %d unjudged; the switch did %v", way, d.Counts, d.Unjudged, did)
				}
			}
			if got := hop.Forward.Reordered + hop.Reverse.Reordered; got != did["swapped"] {
				t.Errorf("%d reordered, want %d", got, did["swapped"])
			}
		})
	}
}
