package main

import (
	"encoding/json"
	"os/exec"
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/demo"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// TestIncidents wants from each incident the alarm that it is named for, and none that its story leaves unexplained.
func TestIncidents(t *testing.T) {
	for _, incident := range demo.Incidents() {
		t.Run(incident.Name, func(t *testing.T) {
			t.Parallel()
			out, err := exec.CommandContext(t.Context(), program, "demo", incident.Name, "--format", "json").Output()
			if err != nil {
				t.Fatal(err)
			}
			var got struct{ Findings []finding.Finding }
			if err := json.Unmarshal(out, &got); err != nil {
				t.Fatal(err)
			}
			found := incident.Finding == ""
			for _, f := range got.Findings {
				switch {
				case f.Severity == finding.Info:
				case f.ID == incident.Finding:
					found = true
				case !slices.Contains(incident.Explains, f.ID):
					t.Errorf("false alarm %s: %s", f.ID, f.Summary)
				}
			}
			if !found {
				t.Errorf("no alarm %s", incident.Finding)
			}
		})
	}
}
