package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Bottleneck is the ID of this finding.
const Bottleneck = "bottleneck"

const (
	// The busy connections are the fewest that carry busyShare of the data. Each needs busyFrames for a telling account.
	busyShare, busyFrames = 0.8, 50
	// secondLimit is the share of their time from which another state is worth a mention.
	secondLimit = 0.2
	// overSpeed is a rate, against the link's, that rounding does not explain.
	overSpeed = 1.2
)

func bottleneckRule() Rule {
	return Rule{
		ID:    Bottleneck,
		Title: "What limits the busy connections",
		Meaning: `No fault in itself. Each connection's life is divided among the reasons why its sender did or did not send, and this names the largest,
			with the setting that governs it. A gap inside a message proves that data was ready, so it is not the application's.`,
		Test: `The accounts of the fewest connections that carry 80% of the data, weighted by their data. Headers cannot tell a rate limit from a slow
			bus or from a bottleneck before the capture point, nor an idle application from a card that is slow to fetch its work.`,
		Next:   `roce-pcap connections shows each connection's account, and packets --qp N --ladder what one of them waits for.`,
		Checks: []Check{bottleneck},
	}
}

// Busy is the connections that carry most of the data, the busiest first.
type Busy []BusyConnection

// BusyConnection is a connection as the point nearest to its sender saw it.
type BusyConnection struct {
	*analyze.Connection
	Point Point
	// congested and troubled are as troubleAt gives them, for all the points.
	congested, troubled bool
}

// BusyConnections picks them from some capture points.
func BusyConnections(points []Point) Busy {
	type key struct {
		analyze.Route
		qp    uint32
		start int64 // tells a reused number apart, where there is one clock
	}
	most := 0
	for _, p := range points {
		most = max(most, len(p.Connections))
	}
	all := make(Busy, 0, most)
	congested, troubled := troubleAt(points)
	index := make(map[key]int, most)
	for _, p := range points {
		for i := range p.Connections {
			c := BusyConnection{&p.Connections[i], p, congested, troubled}
			k := key{Route: c.Route, qp: c.DstQP}
			if len(points) == 1 {
				k.start = c.Start
			}
			switch at, seen := index[k]; {
			case c.Time == nil || c.Time.Duration == 0 || c.Payload == 0 || c.Frames < busyFrames || p.Capture.Excerpt:
			case c.Incidents[analyze.Stall] > 0: // it has a finding of its own, and its wait would pass for idling or pacing
			case !seen:
				index[k], all = len(all), append(all, c)
			case len(c.Time.Caveats) < len(all[at].Time.Caveats):
				all[at] = c
			}
		}
	}
	slices.SortStableFunc(all, func(x, y BusyConnection) int { return cmp.Compare(y.Payload, x.Payload) })
	total, sum := all.payload(), 0.0
	for i, c := range all {
		// Those as busy as the one before belong with it.
		if i > 0 && sum >= busyShare*total && float64(c.Payload) < busyShare*float64(all[i-1].Payload) {
			return all[:i]
		}
		sum += float64(c.Payload)
	}
	return all
}

func (b Busy) payload() (sum float64) {
	for _, c := range b {
		sum += float64(c.Payload)
	}
	return sum
}

// Shares returns the share of their time in each state, weighted by their data.
func (b Busy) Shares() map[analyze.State]float64 {
	shares, total := map[analyze.State]float64{}, b.payload()
	for _, c := range b {
		for _, state := range analyze.States() {
			shares[state] += float64(c.Time.Of(state)) / float64(c.Time.Duration) * float64(c.Payload) / total
		}
	}
	return shares
}

// example returns the busiest connection that the state limits, or else the busiest.
func (b Busy) example(state analyze.State) BusyConnection {
	return b[max(slices.IndexFunc(b, func(c BusyConnection) bool { return c.Time.Limit == state }), 0)]
}

func bottleneck(facts *Facts) []finding.Finding {
	busy := BusyConnections(facts.Captures)
	if len(busy) == 0 {
		return nil
	}
	shares := busy.Shares()
	states := slices.SortedFunc(maps.Keys(shares), func(x, y analyze.State) int { return cmp.Or(cmp.Compare(shares[y], shares[x]), cmp.Compare(x, y)) })
	c := busy.example(states[0])
	cause, setting := limitOf(states[0], c)
	subject := fmt.Sprintf("The %s spend %.0f%% of their time", human.Count(len(busy), "busiest connection"), 100*shares[states[0]])
	if len(busy) == 1 {
		subject = fmt.Sprintf("The busiest connection, %s, spends %.0f%% of its time", c.Name(), 100*shares[states[0]])
	}
	f := finding.Finding{
		ID: Bottleneck, Severity: finding.Info, Source: finding.Packets, Alone: true, Point: c.Point.Name, Count: uint64(len(busy)),
		Hosts: hostsOf(c.Route), Summary: fmt.Sprintf("%s %s: %s.", subject, cause, setting),
		Evidence: finding.Evidence{Filter: PairFilter(c.Route)},
		Next:     "Look at one of them packet by packet.", Command: ladderCommand(c),
	}
	if share := shares[states[1]]; share >= secondLimit {
		cause, setting = limitOf(states[1], busy.example(states[1]))
		f.Details = append(f.Details, fmt.Sprintf("Another %.0f%% is spent %s: %s.", 100*share, cause, setting))
	}
	f.Details = append(f.Details, doubtsAbout(states[0], c)...)
	return []finding.Finding{f}
}

// flow returns the connection's, or an empty one if the report left that out.
func (c BusyConnection) flow() *analyze.Flow {
	if i := slices.IndexFunc(c.Point.Flows, func(f analyze.Flow) bool { return f.Route == c.Route }); i >= 0 {
		return &c.Point.Flows[i]
	}
	return &analyze.Flow{}
}

func ladderCommand(c BusyConnection) string {
	command := fmt.Sprintf("roce-pcap packets --ladder --host %s --qp %#x", c.Dst, c.DstQP)
	if c.SrcQP.Known && c.SrcQP.Value != c.DstQP { // one alone misses the other's frames until the two are paired
		command += fmt.Sprintf(",%#x", c.SrcQP.Value)
	}
	for _, input := range c.Point.Capture.Inputs[:min(len(c.Point.Capture.Inputs), maxNamed)] {
		command += " " + human.ShellWord(input.Name)
	}
	return command
}

// troubleAt reports whether any point shows marks, CNPs or pauses, and whether one shows anything that could hold a job up.
func troubleAt(points []Point) (congested, troubled bool) {
	for _, p := range points {
		t := &p.Totals
		congested = congested || t.CE+t.CNP+t.PFCFrames+t.PauseFrames > 0
		troubled = troubled || t.ResentRequests+t.ResentResponses+t.NAKSequence+t.NAKRNR+t.NAKFatal > 0 || len(p.Events) > 0 ||
			slices.ContainsFunc(p.Connections, func(c analyze.Connection) bool { return c.TimesSlower >= manyTimes })
	}
	return congested, congested || troubled
}

// limitOf words a state for a connection that spends time in it, and says what governs that.
func limitOf(state analyze.State, c BusyConnection) (cause, setting string) {
	inFlight := human.Count(max(c.InFlight.Value, 1), "message")
	switch state {
	case analyze.StateLink:
		if speed := c.Point.Capture.LinkSpeed; speed.Known {
			if peak := c.flow().Peak.Value; peak > overSpeed*float64(speed.Value) {
				return "sending", "it reaches " + human.Rate(peak) + ", so the link speed of " + human.Rate(float64(speed.Value)) + " is wrong, or the timestamps are"
			}
			return "sending on a full link", "its " + human.Rate(float64(speed.Value)) + " is the limit"
		}
		return "sending frames back to back", "the link, or a rate limit, sets the pace"
	case analyze.StateRecovery:
		return "resending and waiting out timeouts", "recovery is the limit, and the QP's timeout sets what each silence costs"
	case analyze.StateRNR:
		return "waiting out RNR NAKs", "the receiver is not ready, for want of a buffer or on a page fault, and its min_rnr_timer sets each wait"
	case analyze.StatePause:
		return "paused by flow control", "whatever fills the buffer of the port that pauses is the limit"
	case analyze.StateWindow:
		if c.congested {
			return "waiting for an answer with " + inFlight + " in flight", "the round trip of " + human.Duration(c.ACKLatency.Mean()) +
				", which the congestion in this capture may have stretched, is too long for the queue depth (for READs, max_rd_atomic)"
		}
		if c.Fetched {
			return "waiting with " + human.Count(max(c.InFlight.Value, 1), "READ") + " in flight",
				"the READ depth (max_rd_atomic, the CM's initiator depth, or the application's own) is the limit"
		}
		return "waiting for an ACK with " + inFlight + " in flight", "the send queue's depth, or the size of the messages, is too small for the round trip"
	case analyze.StatePeer:
		return "waiting for " + awaited(c), "the other end sets the pace"
	case analyze.StatePaced:
		return pacing(c)
	case analyze.StateIdle:
		if slices.ContainsFunc(c.Point.Services, func(s analyze.Service) bool { return s.Server == c.Src || s.Server == c.Dst }) {
			return "with nothing to send", "the storage server's time over each command, and the client's queue depth, set the pace"
		}
		if c.troubled {
			return "with nothing to send", "the application posts no more, though it may be waiting for a connection that the network holds up"
		}
		return "with nothing to send", "the application sets the pace"
	}
	return "in a state that the capture cannot show", "it missed frames, or lacks the answers"
}

func pacing(c BusyConnection) (cause, setting string) {
	const gaps, others = "in gaps inside messages", "a rate limit, a slow PCIe bus, or a bottleneck before this point holds back data that was ready"
	for _, r := range c.Point.Receivers {
		if r.Host == c.Dst && r.Widest.SenderCount > 1 && 2*r.Full.Value > c.Time.Duration {
			return gaps, "the link to " + r.Host.String() + ", which " + human.Count(r.Widest.SenderCount, "sender") + " share, is full"
		}
	}
	if c.CNP == 0 {
		return gaps + ", with no CNP", others
	}
	if loop := c.flow().Loop; loop != nil && loop.Slowed > 0 {
		return gaps + ", after " + human.Count(c.CNP, "CNP"), "congestion control (DCQCN) holds the rate down"
	}
	return gaps + ", with " + human.Count(c.CNP, "CNP") + " that were not seen to cut the rate", "congestion control (DCQCN), " + others
}

func awaited(c BusyConnection) string {
	switch {
	case c.Fetched:
		return "READ data"
	case c.Granted:
		return "the receiver's grant, which NCCL gives only once it has joined the collective and has room"
	}
	return "the receiver's credits"
}

// doubtsAbout says what may make the named limit the wrong one.
func doubtsAbout(state analyze.State, c BusyConnection) (doubts []string) {
	if state == analyze.StatePeer && c.Granted {
		doubts = append(doubts, "The time between two collectives, in which both ends compute, counts here too.")
	}
	for _, caveat := range c.Time.Caveats {
		switch {
		case caveat == analyze.CoarseClock:
			doubts = append(doubts, "The timestamps are too coarse or bunched to show the gaps between frames, so take this as a hint only.")
		case caveat == analyze.NoAnswers:
			doubts = append(doubts, "The capture lacks the ACKs, so a wait for one cannot be told from having nothing to send.")
		case caveat == analyze.NoLinkSpeed && state == analyze.StateLink:
			doubts = append(doubts, "Without --link-speed, any steady rate from 8 Gb/s up counts as a full link.")
		case caveat == analyze.FarFromSender && state == analyze.StateIdle:
			doubts = append(doubts, "This point may be far from the sender, where a wait for an ACK looks idle too; a capture at the sender tells them apart.")
		case caveat == analyze.FarFromSender && state == analyze.StatePaced:
			doubts = append(doubts, "This point may be far from the sender, so the gaps may come from a link on the way that other traffic shares.")
		}
	}
	return doubts
}
