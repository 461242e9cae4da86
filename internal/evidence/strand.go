package evidence

import (
	"bytes"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

const (
	// reach is how many frames of its conversation are kept on each side of a key frame.
	reach = 1024
	// headerRoom holds the headers of a CM message inside an overlay inside a mirror tunnel.
	headerRoom = 512
)

// half is one direction of a connection. Tunnels are left out, since they differ between points.
type half struct {
	src, dst decode.Addr
	qp       uint32
}

func halfOf(p *decode.Packet) half { return half{p.Src, p.Dst, p.DestQP} }

// conversation names the frames that make sense only together: both directions
// of a connection, or else all that two hosts exchange, or all flow control.
type conversation struct {
	kind decode.Kind
	half half // the lesser of its two; qp is anyQP where no pairing is known
}

const anyQP = 1 << 24

// pairings maps each half to the queue pair of its opposite, which is anyQP if nothing at all came back.
type pairings map[half]uint32

func pairingsOf(points []report.Point, incidents []incident) pairings {
	known := pairings{}
	add := func(r analyze.Route, qp, peer uint32) {
		src, dst := decode.Addr(r.Src.As16()), decode.Addr(r.Dst.As16())
		known[half{src, dst, qp}], known[half{dst, src, peer}] = peer, qp
	}
	answered := map[analyze.Route]bool{}
	for _, point := range points {
		for _, flow := range point.Flows {
			answered[flow.Route] = answered[flow.Route] || flow.ReturnFrames > 0
		}
	}
	for _, point := range points {
		for _, c := range point.Connections {
			if back, listed := answered[c.Route]; c.SrcQP.Known {
				add(c.Route, c.DstQP, c.SrcQP.Value)
			} else if listed && !back {
				add(c.Route, c.DstQP, anyQP)
			}
		}
	}
	for _, in := range incidents {
		if in.PeerQP.Known {
			add(in.Route, in.DestQP, in.PeerQP.Value)
		}
	}
	return known
}

func (known pairings) conversationOf(p *decode.Packet) conversation {
	if p.Kind != decode.RoCE {
		return conversation{kind: p.Kind}
	}
	out := halfOf(p)
	peer, paired := known[out]
	if p.IsManagement() {
		peer = p.DestQP
	} else if !paired {
		out.qp, peer = anyQP, anyQP
	}
	alone := paired && peer == anyQP
	if order := bytes.Compare(p.Src[:], p.Dst[:]); !alone && (order > 0 || order == 0 && peer < out.qp) {
		out = half{p.Dst, p.Src, peer}
	}
	return conversation{decode.RoCE, out}
}

// frame is a record without its payload.
type frame struct {
	capture.Record
	packet   decode.Packet
	captured int    // bytes in the input
	bth      int    // where the BTH starts
	blanked  bool   // zeros stand for its payload
	order    uint64 // its place among all the frames of its point
	// opens and closes say that the conversation's previous, or next, frame was not kept.
	opens, closes bool
}

// strand holds what was kept of one conversation at one point.
type strand struct {
	conversation
	point  int
	frames []frame
	keys   *anonymize.Map

	recent  []frame // a ring of the frames since the last one kept
	skipped int     // how many those were
	owed    int     // frames still to keep after the latest key
}

// add takes the next frame, and keeps it if a key frame is near.
func (s *strand) add(f frame, isKey bool, d *decode.Decoder) {
	f.captured, f.packet.Control = len(f.Data), nil
	f.Data = f.Data[:min(len(f.Data), headerRoom)]
	if isKey {
		s.catchUp(d)
		s.owed = reach + 1
	}
	if s.owed > 0 {
		s.owed--
		s.frames = append(s.frames, stripped(f, d, s.keys))
		return
	}
	if len(s.recent) < reach {
		s.recent = append(s.recent, frame{})
	}
	slot := &s.recent[s.skipped%reach]
	f.Data = append(slot.Data[:0], f.Data...)
	*slot = f
	s.skipped++
}

// catchUp keeps the recent frames.
func (s *strand) catchUp(d *decode.Decoder) {
	oldest := max(s.skipped-reach, 0)
	for i := oldest; i < s.skipped; i++ {
		f := stripped(s.recent[i%reach], d, s.keys)
		if f.opens = i == oldest && oldest > 0; f.opens {
			s.close()
		}
		s.frames = append(s.frames, f)
	}
	s.skipped = 0
}

// finish ends the strand. early says that the input was not read to its end.
func (s *strand) finish(early bool) {
	if s.recent = nil; early || s.skipped > 0 {
		s.close()
	}
}

func (s *strand) close() {
	if last := len(s.frames) - 1; last >= 0 {
		s.frames[last].closes = true
	}
}
