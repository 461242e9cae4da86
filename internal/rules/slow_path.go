package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// SlowPath is the ID of this finding.
const SlowPath = "slow-path"

const (
	// manyTimes is how much slower than its like is a fault. Healthy paths of different lengths differ by two or three times.
	manyTimes = 5
	// slowACKFloor is the least excess that counts: more than a few switches and their cables add.
	slowACKFloor = 20 * time.Microsecond
)

func slowPathRule() Rule {
	return Rule{
		ID:      SlowPath,
		Title:   "One path is many times slower than its like",
		Meaning: `Nothing need be lost for one host to hold a job back. Its ACKs come late, or its messages crawl, while those of other hosts do not.`,
		Test: `A host pair's connections are pooled. Its typical ACK time is five times the median of two or more pairs seen from the same side, and 20 us more;
			or its rate inside messages is a fifth of theirs, allowing for whatever else either host was sending or receiving. It is only a note where the pair is
			more routers away than any faster one, or where CNPs slowed it.`,
		Next:   `Compare the slow host's link speed, PCIe width and pause counters with a good one's, then the queues and ECMP path on the way to it.`,
		Live:   true,
		Checks: []Check{perPoint((*judge).slowACKs), slowTransfers},
	}
}

// slowFlow is a flow that stands out, at the point that shows it.
type slowFlow struct {
	*analyze.Flow
	at       *judge
	standing *analyze.Standing
	excused  bool
}

func (j *judge) slowACKs() []finding.Finding {
	var slow []slowFlow
	for i := range j.Flows {
		if f := &j.Flows[i]; f.Pace != nil && f.Pace.SlowACK != nil && !j.Capture.Excerpt {
			s := f.Pace.SlowACK
			if floor := max(int64(slowACKFloor), 2*j.Capture.Resolution); s.Times >= manyTimes && f.Pace.ACK.Value-int64(s.Median) >= floor {
				slow = append(slow, slowFlow{f, j, s, s.Farthest})
			}
		}
	}
	return slowFindings(slow, func(s slowFlow, f *finding.Finding) {
		waits := fmt.Sprintf("%s typically waits %s for its ACKs", s.Name(), human.Duration(s.Pace.ACK.Value))
		if answerer(s) == s.Src {
			waits = fmt.Sprintf("%s typically waits %s for the data that it READs from %s", s.Dst, human.Duration(s.Pace.ACK.Value), s.Src)
		}
		f.Summary = fmt.Sprintf("%s, %.0f times the %s of %s.", waits,
			s.standing.Times, human.Duration(int64(s.standing.Median)), human.Count(s.standing.Others, "like pair"))
		f.Details = []string{fmt.Sprintf("%s were timed, and the longest took %s. The delay lies between %s and %s, either way, or in that host's card.",
			human.Count(s.Pace.ACKs, "answer"), human.Duration(s.Pace.SlowestAnswer.Time-s.Pace.SlowestRequest.Time), j.here(), answerer(s))}
		if s.excused {
			f.Details = append(f.Details, "Its answers pass more routers than those of any faster pair, so the path may simply be longer.")
		}
		f.Evidence = j.evidence(s.Flow, PairFilter(s.Route), noted{s.Pace.SlowestRequest, "waits longest"}, noted{s.Pace.SlowestAnswer, "its answer"})
	})
}

// answerer is the host that acknowledges the flow's data, or that answers the READs for it.
func answerer(s slowFlow) netip.Addr {
	if reverse := s.at.flows[s.Reverse()]; reverse != nil && reverse.Reads > s.Sends+s.Writes {
		return s.Src
	}
	return s.Dst
}

// slowTransfers pools the points, since one host's own capture may hold too few flows to compare.
func slowTransfers(facts *Facts) []finding.Finding {
	var flows []*analyze.Flow
	var seenAt []*judge
	index := map[analyze.Route]int{}
	for _, j := range facts.points {
		for i := range j.Flows {
			if pace := j.Flows[i].Pace; pace == nil || !pace.TransferAlone.Known || j.Capture.Excerpt {
				continue
			}
			f := &j.Flows[i]
			if i, seen := index[f.Route]; !seen {
				index[f.Route], seenAt, flows = len(flows), append(seenAt, j), append(flows, f)
			} else if f.Pace.TransferAlone.Value < flows[i].Pace.TransferAlone.Value {
				flows[i], seenAt[i] = f, j
			}
		}
	}
	for i, f := range flows {
		flows[i] = new(*f)
		flows[i].Pace = new(*f.Pace)
		flows[i].Pace.SlowTransfer = nil
	}
	analyze.StandTransfers(flows)
	var slow []slowFlow
	for i, f := range flows {
		if s := f.Pace.SlowTransfer; s != nil && s.Times >= manyTimes && f.Incidents[analyze.CaptureMiss] == nil {
			slow = append(slow, slowFlow{f, seenAt[i], s, f.Loop != nil && f.Loop.CNPs > 0})
		}
	}
	return from(finding.Packets, slowFindings(slow, func(s slowFlow, f *finding.Finding) {
		f.Point, f.Summary = s.at.name, fmt.Sprintf("%s moves its messages at %s, %.0f times slower than the %s of %s.", s.Name(), human.Rate(s.Pace.Transfer.Value),
			s.standing.Median/s.Pace.Transfer.Value, human.Rate(s.standing.Median), human.Count(s.standing.Others, "other pair"))
		f.Details = []string{"The gaps lie inside messages, so the data was ready. Headers cannot tell a slow link from a rate limit or a slow PCIe bus."}
		if s.excused {
			f.Details = append(f.Details, "It got "+human.Count(s.Loop.CNPs, "CNP")+", so congestion control may be holding it back as designed.")
		}
		f.Evidence = s.at.evidence(s.Flow, RouteFilter(s.Route), noted{s.First, "its first frame"})
	}))
}

// slowFindings gives a finding for each host that several slow flows have in common, and for each other flow.
func slowFindings(slow []slowFlow, describe func(slowFlow, *finding.Finding)) (found []finding.Finding) {
	slices.SortStableFunc(slow, func(x, y slowFlow) int { return cmp.Compare(y.standing.Times, x.standing.Times) })
	parties := map[netip.Addr][]slowFlow{}
	for _, s := range slow {
		if !s.excused {
			parties[s.Src], parties[s.Dst] = append(parties[s.Src], s), append(parties[s.Dst], s)
		}
	}
	told := map[netip.Addr]bool{}
	for _, s := range slow {
		f := finding.Finding{ID: SlowPath, Severity: finding.Info, Hosts: hostsOf(s.Route), Count: uint64(s.standing.Times)}
		describe(s, &f)
		host := s.Dst
		if len(parties[s.Src]) > len(parties[s.Dst]) {
			host = s.Src
		}
		switch {
		case s.excused:
		case told[host]:
			continue
		case isCommonCause(host, parties[host]):
			names := each(parties[host][1:], func(other slowFlow) string { return other.Name() })
			f.Details = append(f.Details, fmt.Sprintf("%s is also party to %s: %s.", host, human.Count(len(names), "other slow pair"), human.List(names, maxNamed)))
			f.Severity, f.Culprit, told[host] = finding.Warning, host.String(), true
		default:
			f.Severity, f.Culprit = finding.Warning, s.Src.String()+" -> "+s.Dst.String()
		}
		found = append(found, f)
	}
	return found
}

// isCommonCause reports whether the host is slow with several peers, and with most of those that it has.
func isCommonCause(host netip.Addr, slow []slowFlow) bool {
	peers, all := map[netip.Addr]bool{}, 0
	for _, s := range slow {
		peers[s.Src], peers[s.Dst] = true, true
	}
	if len(peers) < 3 {
		return false
	}
	for _, f := range slow[0].at.Flows {
		if f.Pace != nil && (f.Src == host && slow[0].Src == host || f.Dst == host && slow[0].Dst == host) {
			all++
		}
	}
	return 2*len(slow) > all
}
