package rules

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// LinkFault is the ID of a link that flaps or corrupts.
const LinkFault = "link-fault"

func linkFaultRule() Rule {
	return Rule{
		ID:      LinkFault,
		Title:   "A link flapped or passed errors",
		Meaning: "A link went down, or damaged frames beyond what FEC corrects. RoCE resends everything from each lost frame on, and a flap can break its connections.",
		Test: "A counter of link-downs, FCS or symbol errors or uncorrected FEC blocks rose, a switch port went down between two dumps, mlxlink shows the link down or its signal bad, " +
			"or the driver logged a fault of the module or the link. Errors that FEC corrected are no fault.",
		Next:     "Read the counters at both ends of the link (mlxlink -d DEVICE -c -m), check that both use the same FEC, then clean, reseat or swap the cable and its optics.",
		Explains: []string{PacketLoss, RetransmitTimeout, NoResponse, ConnectFailed},
		Checks: []Check{
			fromCounters(countedLinkFaults), loggedDrops(LinkFault),
			sinceBoot(LinkFault, counters.LinkDown, counters.BadFCS, counters.SymbolError, counters.ReceiveError),
			loggedLinkFaults, noPortUp,
		},
	}
}

// countedLinkFaults makes a finding for each host or switch, since each has links of its own.
func countedLinkFaults(facts *Facts) (found []finding.Finding) {
	for party := range slices.Chunk(facts.Parties, 1) {
		flaps, fcs, symbols := movedAt(party, counters.LinkDown), movedAt(party, counters.BadFCS), movedAt(party, counters.SymbolError)
		down, weak := raisedAt(party, counters.LinkIsDown), raisedAt(party, counters.BadSignal)
		down = append(down, rowsAt(party, wentDown)...)
		var others partyTotals
		if len(fcs)+len(symbols) == 0 {
			others = movedBy(party, beyond(counters.TooLong, counters.ReceiveError))
		}
		all := slices.Concat(flaps, down, fcs, symbols, others, weak)
		if len(all) == 0 {
			continue
		}
		f := counterFinding(LinkFault, finding.Warning, flaps, down, fcs, symbols, others, weak)
		place := all.worstPlace()
		f.Summary = "A link is faulty: " + cmp.Or(all.onlyPlace(), party[0].Name()) + " " + joinClauses(flaps.say("counted %s", "link-down"), down.say("has %s down now", "link"),
			fcs.say("received %s with a wrong FCS", "frame"), symbols.say("counted %s that FEC did not correct", "error"),
			others.say("received %s in error", "frame"), weak.say("rates the signal of %s as bad", "link")) + "."
		f.Next = "Check the cable, optics and FEC mode at " + place + ", and at the other end of that link."
		if len(flaps)+len(down)+len(symbols)+len(weak) > 0 {
			f.Culprit = all.onlyPlace()
		} else {
			f.Details = []string{"A cut-through switch passes on damage from earlier links, so the fault may lie further back."}
		}
		found = append(found, f)
	}
	return found
}

// wentDown is true of a switch port that had a link and lost it. One that is down in both dumps may be unused.
func wentDown(row counters.Row) bool {
	return row.Event == counters.PortIsDown && row.Before.Known && row.After.Value > row.Before.Value
}

// noPortUp notes a host whose settings show only ports that are down. It may have others, so that is no proof.
func noPortUp(facts *Facts) (found []finding.Finding) {
	for _, host := range facts.hostsConfigured() {
		var down []misset
		up := host.Switch
		for _, port := range host.Ports {
			if state := port.Own(settings.State, 0); state != nil && state.Text == "down" {
				down = append(down, misset{
					port: port, severity: finding.Info, proof: []*settings.Setting{state}, what: "no RDMA port that the input shows is up",
					next: "If the job uses one of them, start there: ip link, then mlxlink -d DEVICE, then the cable and the switch's port.",
				})
			} else if state != nil {
				up = true
			}
		}
		if !up && len(down) > 0 {
			found = append(found, newSetup(facts).finding(LinkFault, down))
		}
	}
	return found
}
