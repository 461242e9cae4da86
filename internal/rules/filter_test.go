package rules_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/testkit/oracle"
)

// checkFilters runs each finding's filter in tshark, which must show the first frame of its evidence.
func checkFilters(t *testing.T, file string) {
	source, err := capture.Open(t.Context(), []string{file}, capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	r, err := analyze.Run(t.Context(), source, analyze.Options{LinkSpeed: 100e9})
	if err != nil {
		t.Fatal(err)
	}
	var done []string
	for _, f := range rules.Judge(rules.OfCapture(r, rules.Expect{DSCP: []int{26}, PCP: []int{3}, CNPDSCP: []int{48}})) {
		if slices.Contains(done, f.ID) || f.ID == rules.Bottleneck || f.ID == rules.PartialAnalysis { // which are about no one frame
			continue
		}
		done = append(done, f.ID)
		if len(f.Evidence.Frames) == 0 || f.Evidence.Filter == "" {
			t.Errorf("%s has no proof: %+v", f.ID, f.Evidence)
			continue
		}
		wanted := []uint64{f.Evidence.Frames[0].Number}
		for _, frame := range f.Evidence.Frames {
			if strings.HasSuffix(frame.Note, "NAK") {
				wanted = append(wanted, frame.Number)
			}
		}
		shown := oracle.Run(t, "tshark", "-r", file, "-c", fmt.Sprint(slices.Max(wanted)), "-Y", f.Evidence.Filter, "-T", "fields", "-e", "frame.number")
		for _, number := range wanted {
			if !slices.Contains(strings.Fields(shown), fmt.Sprint(number)) {
				t.Errorf("%s: filter %q does not show frame %d", f.ID, f.Evidence.Filter, number)
			}
		}
	}
	if len(done) == 0 {
		t.Error("no finding")
	}
}

func TestFiltersWorkInTshark(t *testing.T) {
	for _, name := range []string{
		"softroce/ack-loss/a", "softroce/corruption/b", "softroce/dscp-remark/b", "softroce/read-loss/a", "softroce/remote-access-error/a",
		"softroce/uc-loss/b", "softroce/write-loss-ipv6/b", "softroce/write-reorder/b", "modelled/dcqcn-cnp-ignored/a", "modelled/pfc-ignored/tap",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkFilters(t, "../../testdata/pcaps/"+name+".pcap.gz")
		})
	}
	for _, incident := range scenario.Incidents() {
		if incident.Finding == "" || len(incident.Scenario.Points) > 1 {
			continue
		}
		t.Run(incident.Name, func(t *testing.T) {
			t.Parallel()
			file, err := os.Create(filepath.Join(t.TempDir(), "capture.pcapng"))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			if err := incident.Scenario.Save(file, 0, capture.Section{}); err != nil {
				t.Fatal(err)
			}
			checkFilters(t, file.Name())
		})
	}
}
