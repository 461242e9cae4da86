package sequence

import (
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// maxRNRResends bounds the rounds that refusals may still bring. Each brings one for its timer,
// and on Soft-RoCE another for the sequence NAK that follows it.
const maxRNRResends = 32

// notReady is the latest RNR NAK.
type notReady struct {
	psn        bth.PSN
	time, wait int64
	standing   bool // the refused packet has not been accepted since
	resends    int  // rounds that it may still bring
	taken      bool // one round has come
}

func (n *notReady) explains(psn bth.PSN) bool { return n.standing && psn == n.psn }

func (n *notReady) takesResend(at arrival) bool {
	// The first round may wait any time. A later one comes with the timer, or it is an ACK timeout.
	if n.resends == 0 || n.taken && at.Time-n.time > 2*n.wait+certainTimeout {
		n.resends = 0
		return false
	}
	n.resends--
	n.taken, n.time = true, at.Time // a slow sender works through a backlog of NAKs
	return true
}

// refuse takes an RNR NAK.
func (t tracker) refuse(psn bth.PSN, wait int64, at Frame) {
	t.guessFill()
	t.withdrawSuperseded(t.next)
	t.d.hindsight.refusals++
	if t.nak.count > 0 {
		t.withdrawNAK()
	}
	t.notReady = notReady{psn: psn, time: at.Time, wait: wait, standing: true, resends: min(t.notReady.resends+1, maxRNRResends)}
	e := Event{Kind: NotReady, Time: at.Time, PSN: psn, Packets: 1, Wait: stats.Some(wait), Cost: Cost{NAKs: 1}}
	e.Frames.NAK = at
	if seen := t.d.history.latest(psn, Request); seen != nil {
		e.Frames.Packet = seen.Frame
		if operation := seen.opcode.Operation(); TraitOf(operation).family != Send && operation != bth.WriteLastImmediate && operation != bth.WriteOnlyImmediate {
			e.Detail = PlainWrite
		}
	}
	t.begin(e)
}
