package metrics

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// sample is one series. A name that ends in _total is a counter's. labels alternates names and values.
type sample struct {
	name, help string
	value      float64
	labels     []string
}

// samples collects series. What the report cannot know gets none, rather than a zero.
type samples []sample

func (s *samples) add(name, help string, value float64, labels ...string) {
	*s = append(*s, sample{name, help, value, labels})
}

// split adds one series for each value of a label.
func (s *samples) split(name, help, label string, counts map[string]uint64, labels ...string) {
	for value, count := range counts {
		s.add(name, help, float64(count), slices.Concat(labels, []string{label, value})...)
	}
}

func (s *samples) durations(stem, what string, d *stats.Distribution, labels ...string) {
	if d != nil {
		s.add(stem+"_median_seconds", "Median "+what+".", seconds(d.P50), labels...)
		s.add(stem+"_p99_seconds", "99th percentile of the "+what+".", seconds(d.P99), labels...)
	}
}

func seconds(ns int64) float64 { return float64(ns) / 1e9 }

func samplesOf(r *report.Report) samples {
	var s samples
	s.add("build_info", "Always 1: the program's version, and the command that ran.", 1, "version", r.Version, "command", r.Command)
	levels := map[string]uint64{"clean": 0, "inconclusive": 0, "warning": 0, "critical": 0}
	levels[r.Verdict.Level] = 1
	s.split("verdict", "1 for the verdict's level, and 0 for the others.", "level", levels)
	s.addFindings(r.Findings)
	for _, point := range r.Captures() {
		s.addPoint(point.Result, "point", point.Name)
	}
	for _, hop := range r.Hops {
		for _, d := range hop.Directions() {
			s.addHop(d, "from", d.Upstream, "to", d.Downstream)
		}
	}
	if f := r.Fleet; f != nil {
		s.split("fleet_reports", "Reports given to fleet, by what became of them.", "state", map[string]uint64{
			"merged": uint64(len(f.Reports)), "missing": uint64(len(f.Missing)), "unreadable": uint64(len(f.Unreadable)),
		})
		s.add("fleet_roce_frames_total", "RoCE frames in all reports, each counted once.", float64(f.Totals.Frames))
		s.add("fleet_faults_total", "Losses, timeouts, unanswered requests and corrupted frames in all reports.", float64(f.Totals.Faults()))
	}
	return s
}

func (s *samples) addFindings(findings []finding.Finding) {
	counts := map[[2]string]int{}
	for _, f := range findings {
		// A stored report may hold any ID.
		if _, known := rules.Lookup(f.ID); !known {
			f.ID = "other"
		}
		counts[[2]string{f.ID, string(f.Severity)}]++
	}
	for kind, count := range counts {
		s.add("findings", "Findings that stand, each between one pair of hosts or at one device.", float64(count), "id", kind[0], "severity", kind[1])
	}
}

func (s *samples) addPoint(r *analyze.Result, at ...string) {
	t := &r.Totals
	count := func(name, help string, n uint64) { s.add(name, help, float64(n), at...) }
	if start := r.Capture.Start; start.Known {
		s.add("capture_start_time_seconds", "When the first frame was captured, since 1970. Counters run from then.", seconds(start.Value), at...)
	}
	s.add("capture_duration_seconds", "From the first frame to the last.", seconds(r.Capture.Duration), at...)
	count("hosts", "Hosts that sent or received RoCE.", t.Hosts)
	count("connections", "Connections seen.", t.Connections)
	count("frames_total", "Frames read.", t.Frames)
	count("roce_frames_total", "RoCE frames, without mirror copies.", t.RoCEFrames)
	count("roce_bytes_total", "RoCE bytes, from the IP header to the ICRC.", t.Bytes)
	count("resent_packets_total", "Requests and READ data sent again.", t.ResentRequests+t.ResentResponses)
	count("ce_marks_total", "RoCE frames marked CE.", t.CE)
	count("cnps_total", "Congestion notification packets.", t.CNP)
	count("capture_missed_packets_total", "Packets that were delivered, but are absent from the capture.", t.CaptureMissed)
	if t.CaptureDropped.Known {
		count("capture_dropped_frames_total", "Drops that the capturing program recorded.", t.CaptureDropped.Value)
	}
	if t.ICRCChecked > 0 {
		count("icrc_errors_total", "Whole frames with a wrong ICRC.", t.ICRCErrors)
	}
	s.split("losses_total", "Loss events, by their side of the capture point.", "side",
		map[string]uint64{"before": t.LossesBefore, "after": t.LossesAfter}, at...)
	s.split("naks_total", "NAK frames.", "kind", map[string]uint64{"sequence": t.NAKSequence, "rnr": t.NAKRNR, "fatal": t.NAKFatal}, at...)
	s.split("pause_frames_total", "PFC and 802.3x frames.", "kind", map[string]uint64{"pfc": t.PFCFrames, "global": t.PauseFrames}, at...)
	s.durations("ack_latency", "time from a request to its ACK", r.ACKLatency, at...)

	paused := map[string]int64{}
	for _, p := range slices.Concat(r.PFC, r.GlobalPause) {
		if priority := "all"; p.Paused.Known {
			if p.Priority.Known {
				priority = fmt.Sprint(p.Priority.Value)
			}
			paused[priority] += p.Paused.Value
		}
	}
	for priority, ns := range paused {
		s.add("paused_seconds_total", "Time paused, summed over the senders of pause.", seconds(ns), slices.Concat(at, []string{"priority", priority})...)
	}
}

func (s *samples) addHop(d *compare.Direction, hop ...string) {
	s.split("hop_packets_total", "Transmissions that entered a hop, by what became of them.", "fate", map[string]uint64{
		"matched": d.Matched, "lost": d.Lost, "capture_missed": d.CaptureMissed, "unjudged": d.Unjudged,
	}, hop...)
	s.split("hop_changes_total", "Matched transmissions that a hop changed.", "change", map[string]uint64{
		"reordered": d.Reordered, "corrupted": d.Corrupted, "dscp": d.DSCPChanged, "pcp": d.PCPChanged, "ce_marked": d.CEMarked, "ecn_cleared": d.ECNCleared,
	}, hop...)
	if !d.DelayRelative {
		s.durations("hop_delay", "one-way delay", d.Delay, hop...)
	}
}
