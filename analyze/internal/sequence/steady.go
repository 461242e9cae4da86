package sequence

import (
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// AddSteady is [Direction.Add] for the commonest packets: data and ACKs that come in order and leave
// nothing to reconsider. It reports false, with nothing changed, for any other.
func (d *Direction) AddSteady(point *Point, p *decode.Packet, op Trait) bool {
	s, requester := &d.requests, d.peer
	switch {
	case op.Flags&(Request|Reliable) == Request|Reliable:
		suitsMTU := p.Payload == d.fullSize && p.Payload != 0 || !op.Is(Full) && p.Payload <= d.mtuFloor
		if op.Message >= Read || !suitsMTU || !s.started || !s.inOrder(p.PSN) || d.spanUnsure || d.dataInDoubt || d.afterRead || p.Time-s.sentAt >= stallTime {
			return false
		}
		if p.Has(decode.AckRequest) && !d.timing {
			d.timing, d.timedPSN, d.timedAt = true, p.PSN, p.Time
		}
		s.advance(p)
		s.midMessage = op.Is(Full)
	case requester == nil || !requester.requests.started || !requester.requests.isCalm():
		return false
	case op.Flags == ReadData|Reliable|Full|Continues:
		s = d.responses
		if p.Payload != d.fullSize || s == nil || p.Time-s.sentAt >= stallTime || !s.inOrder(p.PSN) || !s.midMessage || !s.isCalm() || !requester.awaitsData(p.PSN) {
			return false
		}
		s.advance(p)
		requester.requests.confirm(s.next, p.Time)
	case op.Is(Answer) && p.Has(decode.HasAETH) && p.Syndrome.IsACK() && d.answersOn(p.PSN) && p.Time-requester.requests.sentAt < stallTime:
		d.lastPSN = p.PSN
		requester.stopTiming(point, p)
		requester.requests.confirm(p.PSN.Add(1), p.Time)
	default:
		return false
	}
	d.Remember(p)
	return true
}

func (s *stream) advance(p *decode.Packet) {
	next := p.PSN.Add(1)
	s.next, s.cursor, s.sentAt = next, next, p.Time
}

func (s *stream) isCalm() bool { return s.recovery == nil || s.calm }

// awaitsData reports whether that PSN is the next that the direction has asked for and not had, and settles nothing else.
func (d *Direction) awaitsData(psn bth.PSN) bool {
	s := &d.requests
	return s.confirmed == psn && s.acknowledged && psn.Before(s.next) && !d.isTimedBy(psn) && (s.recovery == nil || len(s.gaps) == 0)
}
