package rules

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/logs"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// maxQPsSought bounds the QPs of one finding that are looked for in the captures.
const maxQPsSought = 64

// showQP adds to a finding the frames of the first of its QPs that a capture holds.
func showQP(facts *Facts, events []*logs.Event, f *finding.Finding) {
	d := facts.directory()
	for _, e := range events[:min(len(events), maxQPsSought)] {
		// A QP's number means something only beside its host's address.
		isEnd := func(host netip.Addr, qp stats.Maybe[uint32]) bool {
			isLocal := host == e.Local || !e.Local.IsValid() && slices.Contains(d.addresses[e.Host], host)
			return qp.Known && (isLocal && qp == e.QP || host == e.Peer && qp == e.PeerQP)
		}
		if !e.QP.Known && !e.PeerQP.Known {
			continue
		}
		for _, j := range facts.points {
			if event := j.lastEventOn(isEnd); event != nil {
				shown := j.evidence(j.flows[event.Route], eventFilter(event), eventFrames(event)...)
				f.Evidence.Frames, f.Evidence.Filter = shown.Frames, shown.Filter
				f.Details = append(f.Details, fmt.Sprintf("%s holds the QP of line %d; the frames are the last trouble on it.", j.theCapture(), e.Line))
				return
			}
		}
		for _, j := range facts.points {
			for i := range j.Connections {
				if c := &j.Connections[i]; isEnd(c.Src, c.SrcQP) || isEnd(c.Dst, stats.Some(c.DstQP)) {
					f.Evidence.Filter = connectionFilter(c)
					f.Details = append(f.Details, fmt.Sprintf("%s holds the QP of line %d, in %d frames with none of this trouble: it may be of another time.", j.theCapture(), e.Line, c.Frames))
					return
				}
			}
		}
	}
}

// lastEventOn returns the last fault on a connection that has an end which fits.
func (j *judge) lastEventOn(isEnd func(netip.Addr, stats.Maybe[uint32]) bool) *analyze.Event {
	for i := range slices.Backward(j.Events) {
		e := &j.Events[i]
		if e.Kind != analyze.CaptureMiss && e.Kind != analyze.OpenGap && (isEnd(e.Dst, stats.Some(e.DestQP)) || isEnd(e.Src, e.PeerQP)) {
			return e
		}
	}
	return nil
}

func connectionFilter(c *analyze.Connection) string {
	if c.SrcQP.Known {
		return PairFilter(c.Route) + qpFilter(c.DstQP, c.SrcQP.Value)
	}
	return PairFilter(c.Route) + qpFilter(c.DstQP)
}
