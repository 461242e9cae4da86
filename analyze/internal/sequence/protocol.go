package sequence

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
)

// reusesPSN returns the packet that had a request's PSN, if that belonged to another kind of message. No resend differs so.
func (d *Direction) reusesPSN(p *decode.Packet) *sighting {
	had := d.history.latest(p.PSN, Request)
	if had == nil && d.peer != nil {
		had = d.peer.history.latest(p.PSN, ReadData)
		if had != nil && !TraitOf(had.opcode).Is(Continues) {
			return nil // it may answer a FLUSH or an atomic WRITE
		}
	}
	if had == nil || had.flags&wasSpoiled != 0 || TraitOf(had.opcode).family == TraitOf(p.Opcode).family {
		return nil
	}
	return had
}

// takeReuse records a new request on a used PSN, if p is one, and carries the stream on from it.
func (d *Direction) takeReuse(point *Point, p *decode.Packet) {
	s := &d.requests
	if !p.PSN.Before(s.cursor) || p.Has(decode.ICRCWrong) || d.Guessed && d.history.latest(p.PSN, Request) == nil || !s.isCalm() {
		return
	}
	if had := d.reusesPSN(p); had != nil {
		d.Record(point, Event{Kind: ProtocolError, Time: p.Time, PSN: p.PSN, Packets: 1, Frames: Frames{Packet: had.Frame, Resend: cite.Of(p)}})
		s.next, s.cursor, s.confirmed = p.PSN, p.PSN, earlier(s.confirmed, p.PSN)
	}
}
