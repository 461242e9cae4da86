package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// MTUBlackHole is the ID of this finding.
const MTUBlackHole = "mtu-black-hole"

func mtuBlackHoleRule() Rule {
	return Rule{
		ID:      MTUBlackHole,
		Title:   "Large packets never arrive while small ones do",
		Meaning: `Some hop's MTU is below the path MTU that the two cards agreed on. RoCE is never fragmented and ignores ICMP, so it retries until it fails.`,
		Test: `At the receiver: three rounds of resends in which only the short last packets arrive. At the sender it is
an inference: a NAK names a large packet that a smaller one followed, and none of three resends is acknowledged.
Or an ICMP "too big", a counter of oversized frames, or a drop log says so.`,
		Next:     `Check the MTU of every port, VLAN interface and tunnel on the path. A path MTU of 4096 needs an IP MTU of 4200.`,
		Live:     true,
		Explains: []string{RetransmitTimeout, NoResponse},
		Checks: []Check{
			perHop(crossing.oversized, (*pathJudge).hopBlackHole), perEvent(analyze.BlackHole, (*judge).blackHole),
			fromICMP(icmpTooBig), onRise(counters.TooLong, countedOversize), loggedDrops(MTUBlackHole), sinceBoot(MTUBlackHole, counters.TooLong),
		},
	}
}

func (j *judge) blackHole(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	e := t.First
	f := &finding.Finding{
		ID: MTUBlackHole, Severity: finding.Critical,
		Summary: fmt.Sprintf("Large packets %s never arrive while small ones do, %s.", fromTo(flow.Route), onConnections(t)),
	}
	if e.Side == analyze.Before {
		f.Details = []string{fmt.Sprintf("In %s of resends, nothing over %s bytes reached %s. The hop lies between %s and here.",
			human.Count(e.Rounds, "round"), human.Number(e.Passed), j.here(), flow.Src)}
		return f
	}
	f.Details = []string{fmt.Sprintf("This is an inference: a large packet was asked for again after a %s-byte one had followed it, "+
		"and none of its %s was ever acknowledged. The largest are %s bytes.", human.Number(e.Passed), human.Count(e.Rounds, "resend"), human.Number(e.Size))}
	f.Next = fmt.Sprintf("Every hop from here to %s needs an IP MTU of at least %d. From %s, try: ping -M do -s %d %[1]s",
		flow.Dst, e.Size, flow.Src, e.Size-pingHeaders(flow.Route))
	return f
}

// pingHeaders is what ping adds to the size that it is given.
func pingHeaders(r analyze.Route) int {
	if r.Src.Is4() {
		return 20 + 8
	}
	return 40 + 8
}
