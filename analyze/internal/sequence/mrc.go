package sequence

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// followMRC takes a data packet of MRC, which is sprayed and resends only what went missing.
// Its acknowledgements are not read, so a repeated PSN is all that can be judged.
func (d *Direction) followMRC(point *Point, p *decode.Packet) Mark {
	if d.history.count == 0 || p.PSN.After(d.lastPSN) {
		d.lastPSN = p.PSN
		return 0
	}
	first := d.history.find(p.PSN, func(s *sighting) bool { return s.opcode == p.Opcode })
	if first == nil {
		return 0
	}
	t := point.track(d, &d.requests)
	t.begin(Event{Kind: UnexplainedResend, Detail: OnMRC, Time: p.Time, PSN: p.PSN, Packets: 1, Frames: Frames{Packet: first.Frame}})
	t.fault.addRound(arrival{Frame: cite.Of(p)})
	t.chargeResends(1, uint64(p.Payload))
	return Resent
}

// isMRCData reports whether the opcode is one of MRC's WRITEs.
func isMRCData(opcode bth.Opcode) bool { return opcode.Transport() == bth.MRC && opcode.HasPayload() }
