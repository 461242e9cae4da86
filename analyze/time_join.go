package analyze

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/account"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	maxReceivers, maxBurstSenders = 64, 32
	// nearbyAnswer is an ACK time so short that the point must lie beside the receiver.
	nearbyAnswer = float64(2 * time.Microsecond)
	// coarseStep is a step of the clock that hides the gaps between frames on any RoCE link.
	coarseStep = int64(10 * time.Microsecond)
	// bunched is how far a flow's rate may seem to pass the link's before the timestamps are to blame.
	bunched = 1.5
	// fastestPort is the link speed, in bits per second, that no rate is believed to pass where none is known.
	fastestPort = 800e9
)

// joinTime works out what spans host pairs. It runs once, on the result of all shards.
func (r *Result) joinTime() {
	flows := map[Route]*Flow{}
	var carriers []*Flow // of data, in an order that does not depend on the shards
	for i := range r.Flows {
		f := &r.Flows[i]
		if flows[f.Route] = f; f.Pace != nil {
			carriers = append(carriers, f)
		}
		if r.Capture.Resolution > account.WindowWidth {
			f.Peak, f.PeakAt = stats.Maybe[float64]{}, stats.Maybe[int64]{}
		}
	}
	slices.SortFunc(carriers, func(x, y *Flow) int { return x.Compare(y.Route) })
	atSender, atReceiver := r.joinHosts(carriers)
	end := r.selectedEnd(carriers)
	r.Services, r.Collective = services(carriers, end), collectiveOf(carriers, flows, end)
	standACKs(carriers, flows)
	if !r.hasCoarseClock(nil) {
		StandTransfers(carriers)
	}
	for i := range r.Connections {
		if c := &r.Connections[i]; c.Time != nil {
			crowding := atSender[c.Route]
			if reader := atReceiver[c.Route]; c.Fetched && reader.Full > crowding.Full { // the states are the requester's, and so is the link
				crowding = reader
			}
			r.completeAccount(c, flows[c.Route], crowding)
		}
	}
	r.standServers()
	late := r.lateEdges()
	slices.SortStableFunc(r.Connections, func(x, y Connection) int {
		if xFaulty, yFaulty := x.hasFaults(), y.hasFaults(); xFaulty || yFaulty {
			return cmp.Compare(one(yFaulty), one(xFaulty))
		}
		return cmp.Or(cmp.Compare(y.TimesSlower, x.TimesSlower), cmp.Compare(late[y.Route], late[x.Route]),
			cmp.Compare(y.heldUp(), x.heldUp()), cmp.Compare(y.CE+y.CNP, x.CE+x.CNP), cmp.Compare(y.Bytes, x.Bytes))
	})
	for _, f := range flows {
		if f.record, f.edge, f.commands = nil, nil, nil; f.Pace != nil && f.Pace.SlowACK == nil {
			f.Pace.SlowestRequest, f.Pace.SlowestAnswer = FrameRef{}, FrameRef{}
		}
	}
}

// selectedEnd is the time up to which a silence is real. Frames that were not selected may hide what ended it.
func (r *Result) selectedEnd(carriers []*Flow) (end int64) {
	if r.Totals.Unselected == 0 {
		return r.Capture.Start.Value + r.Capture.Duration
	}
	for _, f := range carriers {
		end = max(end, f.record.Last)
	}
	return end
}

func (c *Connection) hasFaults() bool {
	for kind := range c.Incidents {
		if kind.isFault() {
			return true
		}
	}
	return c.ResentRequests+c.ResentResponses > 0
}

// heldUp is the share of its life for which the connection was paused, in whole tenths.
func (c *Connection) heldUp() int64 {
	if c.Time == nil {
		return 0
	}
	return int64(10 * float64(c.Time.Pause) / float64(max(c.Time.Duration, 1)))
}

// joinHosts sets each flow beside the others of its two hosts. It fills in
// the receivers, and returns how each flow was crowded at either end.
func (r *Result) joinHosts(carriers []*Flow) (atSender, atReceiver map[Route]account.Crowding) {
	speed := r.Capture.LinkSpeed.Value
	atSender, atReceiver = make(map[Route]account.Crowding, len(carriers)), make(map[Route]account.Crowding, len(carriers))
	var host account.Host
	for _, group := range groupFlows(carriers, func(f *Flow) netip.Addr { return f.Src }) {
		if len(group) > 1 {
			host.Join(recordsOf(group), speed)
			for _, f := range group {
				atSender[f.Route] = host.Crowding(f.record)
			}
		}
	}
	r.Receivers = []Receiver{}
	for _, group := range groupFlows(carriers, func(f *Flow) netip.Addr { return f.Dst }) {
		host.Join(recordsOf(group), speed)
		for _, f := range group {
			atReceiver[f.Route] = host.Crowding(f.record)
			if pace := f.Pace; pace.Transfer.Known {
				pace.Transfer.Value = min(pace.Transfer.Value, cmp.Or(float64(speed), fastestPort)) // bunched timestamps make it seem more
				explained := max(atSender[f.Route].Explained, atReceiver[f.Route].Explained)
				pace.TransferAlone = stats.Some(rounded(pace.Transfer.Value / max(1-explained, 1e-3)))
			}
		}
		if group[0].Peak.Known {
			peak, widest := host.Peaks()
			full := stats.Maybe[int64]{Value: host.Filled(), Known: speed != 0}
			r.Receivers = append(r.Receivers, Receiver{Host: group[0].Dst, Peak: burstOf(peak, group), Widest: burstOf(widest, group), Full: full})
		}
	}
	slices.SortStableFunc(r.Receivers, func(x, y Receiver) int { return cmp.Compare(y.Peak.Rate, x.Peak.Rate) })
	r.Receivers = slices.Clone(r.Receivers[:min(len(r.Receivers), maxReceivers)])
	return atSender, atReceiver
}

// groupFlows returns the flows that have each key, in the order of their first.
func groupFlows[K comparable](flows []*Flow, key func(*Flow) K) (groups [][]*Flow) {
	index := map[K]int{}
	for _, f := range flows {
		i, seen := index[key(f)]
		if !seen {
			i, index[key(f)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

func recordsOf(flows []*Flow) []*account.Record {
	records := make([]*account.Record, len(flows))
	for i, f := range flows {
		records[i] = f.record
	}
	return records
}

func burstOf(b account.Burst, flows []*Flow) Burst {
	burst := Burst{Start: b.Start, Rate: account.Rate(b.Bytes), SenderCount: len(b.Records), Senders: []netip.Addr{}}
	for _, i := range b.Records[:min(len(b.Records), maxBurstSenders)] {
		burst.Senders = append(burst.Senders, flows[i].Src)
	}
	return burst
}

// hasCoarseClock reports whether the timestamps are too poor for the gaps between frames. f may be nil.
func (r *Result) hasCoarseClock(f *Flow) bool {
	limit := bunched * cmp.Or(float64(r.Capture.LinkSpeed.Value), fastestPort)
	return r.Capture.Resolution >= coarseStep || f != nil && f.Peak.Value > limit
}

// completeAccount adds what only other flows, or the whole capture, show of a connection. f may be nil.
func (r *Result) completeAccount(c *Connection, f *Flow, crowding account.Crowding) {
	t := *c.Time // rows of closed connections are shared between results
	c.Time, t.Caveats = &t, slices.Clone(t.Caveats)
	spent := t.spent()
	spent.Share(crowding, float64(c.ResentBytes)/float64(max(c.Payload, 1)))
	t.set(spent)
	if !r.Capture.LinkSpeed.Known {
		t.Caveats = append(t.Caveats, NoLinkSpeed)
	}
	if r.hasCoarseClock(f) {
		t.Caveats = append(t.Caveats, CoarseClock)
	}
	if f == nil || f.Pace == nil {
		return
	}
	requester := f.Pace.Routers[one(c.Fetched)]
	if requester > 0 || !c.Fetched && f.CE > 0 || c.ack.Count > 0 && c.ack.Value() < nearbyAnswer {
		t.Caveats = append(t.Caveats, FarFromSender)
	}
	if s := f.Pace.SlowTransfer; s != nil {
		c.TimesSlower = s.Times
	}
	if s := f.Pace.SlowACK; s != nil && c.ack.Value() >= standsOut*s.Median {
		c.TimesSlower = max(c.TimesSlower, rounded(c.ack.Value()/s.Median))
	}
}

// rounded keeps three or four digits of an estimate.
func rounded(x float64) float64 {
	if x <= 0 {
		return 0
	}
	if digits := math.Floor(math.Log10(x)) - 2; digits > 0 {
		return math.Round(x/math.Pow(10, digits)) * math.Pow(10, digits)
	}
	return math.Round(x*1000) / 1000
}
