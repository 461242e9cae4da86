package rules

import (
	"fmt"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// A fault is critical once resends make up a twentieth of a direction's frames, or it stalls a connection this long.
	criticalResendShare = 20
	criticalStall       = int64(time.Second)
	// ethernetMTU is the default that a forgotten port is left at.
	ethernetMTU = 1500
)

func fromTo(r analyze.Route) string {
	s := fmt.Sprintf("from %s to %s", r.Src, r.Dst)
	if r.Tunnel != 0 {
		s += fmt.Sprintf(" (VNI %d)", r.Tunnel)
	}
	return s
}

func hostsOf(r analyze.Route) []string { return []string{r.Src.String(), r.Dst.String()} }

func onConnections(t *analyze.Tally) string {
	return "on " + human.Count(max(t.Connections, 1), "connection")
}

// costSeverity is critical where the resends or the stalls are enough to slow a job.
func costSeverity(flow *analyze.Flow, t *analyze.Tally) finding.Severity {
	heavy := t.Resent*criticalResendShare >= flow.Frames && flow.Frames > 0 || t.ToRecover.Max >= criticalStall
	return severityIf(heavy, finding.Critical, finding.Warning)
}

// costOf says what the events cost, in up to two sentences.
func costOf(flow *analyze.Flow, t *analyze.Tally) []string {
	var details []string
	if t.Resent > 0 {
		cost := fmt.Sprintf("Cost: %s resent (%s)", human.Count(t.Resent, "packet"), human.Bytes(t.ResentBytes))
		if flow.Frames > 0 {
			cost += fmt.Sprintf(", %s of this direction's frames", human.Percent(t.Resent, flow.Frames))
		}
		details = append(details, cost+".")
	}
	timing := ""
	switch recovery := t.ToRecover; {
	case recovery.Count > 1:
		timing = fmt.Sprintf("Recovery took %s on average and %s at worst", human.Duration(recovery.Mean()), human.Duration(recovery.Max))
	case recovery.Count == 1:
		timing = "Recovery took " + human.Duration(recovery.Max)
	default:
		return details
	}
	if t.ToNAK.Count > 0 {
		asked := "NAK"
		if t.Response == t.Count {
			asked = "READ retry"
		}
		timing += fmt.Sprintf("; the %s came after %s", asked, human.Duration(t.ToNAK.Mean()))
	}
	return append(details, timing+".")
}
