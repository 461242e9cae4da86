package htmlview

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// total is one of the figures that the page opens with.
type total struct{ Figure, Label string }

// totalsOf gives the size of the input, and each count of trouble that is not zero.
func totalsOf(r *report.Report) []total {
	var totals []total
	add := func(n uint64, label string) { totals = append(totals, total{human.Number(n), label}) }
	switch {
	case r.Fleet != nil:
		t := r.Fleet.Totals
		add(uint64(len(r.Fleet.Reports)), "reports")
		add(uint64(len(r.Fleet.Hosts)), "hosts")
		add(t.Frames, "RoCE frames")
		add(t.Losses, "losses")
		add(t.Timeouts, "timeouts")
		add(t.Resends, "resent")
		add(t.Marks, "CE marks")
		add(t.CNPs, "CNPs")
	case len(r.Points) > 0:
		var lost, rewritten, marked, connections uint64
		for _, hop := range r.Hops {
			for _, d := range hop.Directions() {
				lost, rewritten, marked = lost+d.Lost, rewritten+d.Remarked(), marked+d.CEMarked
			}
		}
		for _, point := range r.Points {
			connections = max(connections, point.Totals.Connections)
		}
		add(uint64(len(r.Points)), "points")
		if r.Result != nil {
			add(r.Totals.RoCEFrames, "RoCE frames, each counted once")
			add(r.Totals.Connections, "connections")
		} else {
			add(connections, "connections at the busiest point")
		}
		add(lost, "lost between points")
		add(rewritten, "markings rewritten")
		add(marked, "marked CE")
	case r.Result != nil:
		t := &r.Totals
		totals = append(totals, total{human.Duration(r.Capture.Duration), "captured"})
		add(t.RoCEFrames, "RoCE frames")
		add(t.Hosts, "hosts")
		add(t.Connections, "connections")
		add(t.LossesBefore+t.LossesAfter, "losses")
		add(t.ResentRequests+t.ResentResponses, "resent")
		add(t.NAKSequence+t.NAKRNR+t.NAKFatal, "NAKs")
		add(t.ICRCErrors, "ICRC errors")
		add(t.CE, "CE marks")
		add(t.CNP, "CNPs")
		add(t.PFCFrames+t.PauseFrames, "pause frames")
		add(t.CaptureMissed, "missed by the capture")
	}
	return slices.DeleteFunc(totals, func(t total) bool { return t.Figure == "0" })
}
