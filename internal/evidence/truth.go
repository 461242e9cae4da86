package evidence

import (
	"context"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// truth is what the whole inputs show. An excerpt is sound if it shows nothing more.
type truth struct {
	*exhibits
	events map[eventKey][]*analyze.Event
	// alone holds each point's findings on its own, and with no expectations, as a reader of its file gets them.
	alone [][]finding.Finding
}

type eventKey struct {
	point int
	kind  analyze.EventKind
	route analyze.Route
	qp    uint32
	psn   bth.PSN
}

func (in incident) eventKey() eventKey {
	return eventKey{in.point, in.Kind, in.Route, in.DestQP, in.PSN}
}

func (e *exhibits) truth() *truth {
	t := &truth{exhibits: e, events: map[eventKey][]*analyze.Event{}}
	for _, point := range e.points {
		t.alone = append(t.alone, diagnoseAlone(point.Result))
	}
	for _, in := range slices.Concat(e.incidents, e.recovered) {
		t.events[in.eventKey()] = append(t.events[in.eventKey()], in.Event)
	}
	return t
}

// reading is what the recipient of an excerpt will find in it.
type reading struct {
	findings []finding.Finding
	// sound says that it shows no fault that the inputs lack, and open that it leaves some gap or resend unexplained.
	sound, open bool
}

// judge analyses an excerpt as its recipient will: each file alone, and all compared.
func (t *truth) judge(ctx context.Context, frames [][]*frame) (reading, error) {
	read := reading{sound: true}
	for point := range frames {
		result, err := t.analyse(ctx, point, frames[point])
		if err != nil {
			return reading{}, err
		}
		for i, event := range result.Events {
			if !t.happened(incident{point, &result.Events[i]}) {
				return reading{}, nil
			}
			read.open = read.open || event.Kind == analyze.OpenGap || event.Kind == analyze.UnexplainedResend
		}
		alone := diagnoseAlone(result)
		if !within(alone, slices.Concat(t.alone[point], t.report.Findings)) {
			return reading{}, nil
		}
		read.findings = append(read.findings, alone...)
	}
	if len(frames) == 1 {
		return read, nil
	}
	hops, found, err := t.compare(ctx, frames)
	read.findings, read.sound = found, within(found, t.report.Findings) && t.hopsAgree(hops)
	return read, err
}

// happened reports whether an excerpt's event blames nobody, or is part of a real one.
func (t *truth) happened(in incident) bool {
	switch in.Kind {
	case analyze.CaptureMiss, analyze.UnexplainedGap, analyze.OpenGap, analyze.UnexplainedResend:
		return true
	}
	return slices.ContainsFunc(t.events[in.eventKey()], func(e *analyze.Event) bool {
		return (in.Side == "" || in.Side == e.Side) && in.Packets <= e.Packets
	})
}

// hopsAgree reports whether no hop is charged with more than it did.
func (t *truth) hopsAgree(hops []compare.Hop) bool {
	whole := map[[2]string]compare.Counts{}
	for _, hop := range t.report.Hops {
		for _, d := range hop.Directions() {
			whole[[2]string{d.Upstream, d.Downstream}] = d.Counts
		}
	}
	for _, hop := range hops {
		for _, d := range hop.Directions() {
			w := whole[[2]string{d.Upstream, d.Downstream}]
			if d.Lost > w.Lost || d.Reordered > w.Reordered || d.Duplicated > w.Duplicated || d.Corrupted > w.Corrupted {
				return false
			}
		}
	}
	return true
}

// canShow reports whether an excerpt could give a finding. It cannot give one
// that rests on flags or counters, on the absence of frames, or on their share of the whole.
func (t *truth) canShow(f finding.Finding) bool {
	onAbsence := []string{
		rules.CaptureLoss, rules.UnexplainedGap, rules.UnexplainedResend, rules.OneDirection, rules.PFCWithoutECN, rules.CNPLost,
		rules.PFCExcess, rules.Incast, rules.BadPath, rules.Bottleneck, rules.SlowPath, rules.SlowServer, rules.Straggler,
	}
	return !slices.Contains(onAbsence, f.ID) && (len(t.points) > 1 || shows(t.alone[0], f))
}

// within reports whether every alarm among found that blames the network or a host is among those known.
func within(found, known []finding.Finding) bool {
	aboutTheFile := []string{
		rules.CaptureLoss, rules.UnexplainedGap, rules.OneDirection, rules.MirrorDuplicates, rules.NoRoCE, rules.NoCommonTraffic,
	}
	return !slices.ContainsFunc(found, func(f finding.Finding) bool {
		return f.Severity != finding.Info && !slices.Contains(aboutTheFile, f.ID) && !shows(known, f)
	})
}

// shows reports whether findings has one of f's cause and place: an alarm, if f is.
// A finding on a hop sums up all its host pairs, and so does one that names no hosts.
func shows(findings []finding.Finding, f finding.Finding) bool {
	return slices.ContainsFunc(findings, func(g finding.Finding) bool {
		samePlace := slices.Equal(g.Hop, f.Hop)
		if len(f.Hop) == 0 {
			samePlace = slices.Equal(g.Hosts, f.Hosts) || len(g.Hosts) == 0 || len(f.Hosts) == 0
		}
		return g.ID == f.ID && samePlace && (g.Severity != finding.Info || f.Severity == finding.Info)
	})
}
