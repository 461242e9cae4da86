package triage

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

func refuseEmptySelection(_ context.Context, job *Job, facts *rules.Facts) error {
	return CheckSelection(job.Analysis, facts)
}

// CheckSelection refuses a selection that leaves no RoCE frame at any point: a report on nothing would blame the capture.
func CheckSelection(o analyze.Options, facts *rules.Facts) error {
	var unselected uint64
	for _, p := range facts.Captures {
		if t := &p.Totals; t.RoCEFrames+t.PFCFrames+t.PauseFrames > 0 && len(o.Hosts)+len(o.QPs) == 0 || t.RoCEFrames > 0 || p.Capture.Interrupted {
			return nil
		}
		unselected += p.Totals.Unselected
	}
	if unselected == 0 {
		return nil
	}
	first := facts.Captures[0].Capture
	return fmt.Errorf("%s: %s matches no RoCE frame; the capture lasts %s, and 'roce-pcap connections' lists what it holds",
		first.Inputs[0].Name, SelectionOf(o), human.Duration(first.Duration))
}

// SelectionOf writes a selection as its flags.
func SelectionOf(o analyze.Options) string {
	var flags []string
	for _, network := range o.Hosts {
		if network.IsSingleIP() {
			flags = append(flags, "--host "+network.Addr().String())
		} else {
			flags = append(flags, "--host "+network.String())
		}
	}
	for _, qp := range o.QPs {
		flags = append(flags, fmt.Sprintf("--qp %#x", qp))
	}
	for i, m := range []analyze.Moment{o.From, o.To} {
		if flag := []string{"--from ", "--to "}[i]; !m.At.IsZero() {
			flags = append(flags, flag+m.At.Format(time.RFC3339Nano))
		} else if m.Offset != 0 {
			flags = append(flags, flag+m.Offset.String())
		}
	}
	return strings.Join(flags, " ")
}
