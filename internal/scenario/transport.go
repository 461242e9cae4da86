package scenario

import (
	"cmp"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// Fields that the model does not act on, at values that real hosts use.
const (
	defaultPKey     = 0xffff
	bufferAddress   = 0x7f00_0000_0000
	bufferKey       = 0x1234
	managementQP    = 1
	managementQKey  = 0x8001_0000
	serviceID       = 0x0106_0000 + 18515 // connected, on perftest's port
	nobodyListening = 8
)

// Opcodes are those of an operation's packets.
type Opcodes struct{ First, Middle, Last, Only bth.Opcode }

// Opcodes returns those of the packets that carry the data of a WRITE, a SEND or a READ.
func (op Op) Opcodes() Opcodes {
	return [...]Opcodes{
		Write: {bth.WriteFirst, bth.WriteMiddle, bth.WriteLast, bth.WriteOnly},
		Send:  {bth.SendFirst, bth.SendMiddle, bth.SendLast, bth.SendOnly},
		Read:  {bth.ReadResponseFirst, bth.ReadResponseMiddle, bth.ReadResponseLast, bth.ReadResponseOnly},
	}[op]
}

// Pick returns the opcode for a packet's place in its message.
func (o Opcodes) Pick(first, last bool) bth.Opcode {
	switch {
	case first && last:
		return o.Only
	case first:
		return o.First
	case last:
		return o.Last
	}
	return o.Middle
}

// transportSize returns the bytes from the BTH to the end of the ICRC.
func (p *packet) transportSize() int {
	return bth.Size + p.opcode.Extensions().Size() + p.payload + p.padding() + bth.ICRCSize
}

func (p *packet) padding() int { return -p.payload & 3 }

// appendTransport appends all but the user data, padding and ICRC.
func (p *packet) appendTransport(b []byte) []byte {
	h := bth.Header{Opcode: p.opcode, PadCount: uint8(p.padding()), PKey: defaultPKey, DestQP: p.from.peer.qp}
	switch p.kind {
	case CM:
		h.DestQP, h.SourceQP, h.QKey = managementQP, managementQP, managementQKey
		h.PSN = h.PSN.Add(int(p.seq))
		m := p.management()
		return m.Append(h.Append(b))
	case CNPs:
		h.BECN = true
	case Requests:
		h.PSN, h.AckRequest = p.space.firstPSN.Add(int(p.seq)), p.ackRequest
		h.Address, h.RKey, h.DMALength = bufferAddress+uint64(p.seq)*uint64(p.from.mtu), bufferKey, uint32(p.remaining())
	default:
		h.PSN, h.Syndrome, h.MSN = p.space.firstPSN.Add(int(p.seq)), p.syndrome, uint32(p.msn)
	}
	return h.Append(b)
}

// management returns the packet's CM message. Its encoder leaves out the fields that its kind lacks.
func (p *packet) management() bth.CM {
	e := p.from
	m := bth.CM{
		Kind: p.cm, LocalID: e.commID(), RemoteID: e.peer.commID(), QP: e.qp, StartPSN: e.peer.requester.firstPSN,
		ServiceID: serviceID, PathMTU: e.mtu, RetryCount: retryLimit, ACKTimeout: uint8(cmp.Or(e.flow.Timeout, defaultTimeout)),
		TrafficClass: e.class.DSCP << 2, RejectReason: nobodyListening,
	}
	if p.cm == bth.CMRequest {
		m.RemoteID = 0
	}
	return m
}

func (e *endpoint) commID() uint32 { return uint32(e.side+1)<<28 | e.qp }
