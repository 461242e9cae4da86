package plots

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

func file(name string) report.Opener {
	return func(ctx context.Context, _ report.Point) (capture.Source, error) {
		return capture.Open(ctx, []string{"../../testdata/pcaps/softroce/" + name + ".pcap.gz"}, capture.Options{})
	}
}

func played(s scenario.Scenario) report.Opener {
	return func(context.Context, report.Point) (capture.Source, error) { return s.Source(0), nil }
}

func incident(name string) scenario.Scenario {
	all := scenario.Incidents()
	return all[slices.IndexFunc(all, func(i scenario.Incident) bool { return i.Name == name })].Scenario
}

func reportOn(t *testing.T, open report.Opener, options analyze.Options) *report.Report {
	t.Helper()
	source, err := open(t.Context(), report.Point{})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	result, err := analyze.Run(t.Context(), source, options)
	if err != nil {
		t.Fatal(err)
	}
	r := report.New("analyze", "test", rules.OfCapture(result, rules.Expect{}))
	r.Analysis = options
	return r
}

func gather(t *testing.T, open report.Opener, options analyze.Options) (*report.Report, *Plots) {
	t.Helper()
	r := reportOn(t, open, options)
	p, err := Gather(t.Context(), r, open)
	if err != nil {
		t.Fatal(err)
	}
	return r, p
}

func sum(counts Counts) (total uint64) {
	for _, n := range counts {
		total += n
	}
	return total
}

func TestTheWorstFindingOpensOnItsPackets(t *testing.T) {
	for name, want := range map[string][]Kind{
		"write-loss/b": {Data, ACK, Resend, NAK}, "write-reorder/b": {Data, Late, NAK}, "read-loss/a": {Data, Resend},
	} {
		_, p := gather(t, file(name), analyze.Options{})
		v := p.Views[p.First]
		if p.First != report.FindingPlot(0) || v.Whole || v.Focus == nil {
			t.Fatalf("%s opens on %s: %+v", name, p.First, v)
		}
		for _, kind := range want {
			if !slices.ContainsFunc(p.Connections[v.Connections[0]].Tracks[0].Packets, func(p Packet) bool {
				return p.Kind == kind && v.Focus[0] <= p.Time && p.Time <= v.Focus[1]
			}) {
				t.Errorf("%s: no packet of kind %d is in view", name, kind)
			}
		}
	}
}

func TestSeriesSumToTheRows(t *testing.T) {
	for _, name := range []string{"congestion", "ce-without-cnp"} {
		r, p := gather(t, played(incident(name)), analyze.Options{})
		if r.Totals.CE+r.Totals.CNP == 0 {
			t.Fatalf("%s has no congestion", name)
		}
		for _, row := range r.Connections {
			s := p.Connections[p.Views[report.ConnectionPlot(&row)].Connections[0]].Tracks[0].Series
			if got, want := [3]uint64{sum(s.Bytes), sum(s.CE), sum(s.CNP)}, [3]uint64{row.Bytes, row.CE, row.CNP}; got != want {
				t.Errorf("%s, %s: bytes, marks and CNPs are %v, want %v", name, row.Name(), got, want)
			}
		}
	}
}

func TestPauseLanesSumToTheRows(t *testing.T) {
	for _, name := range []string{"pfc-without-ecn", "global-pause"} {
		r, p := gather(t, played(incident(name)), analyze.Options{LinkSpeed: 100 * scenario.Gbps})
		rows, lanes := slices.Concat(r.PFC, r.GlobalPause), p.Points[0].Pauses
		if len(rows) != 1 || len(lanes) != 1 {
			t.Fatalf("%s: %d rows and %d lanes", name, len(rows), len(lanes))
		}
		if got, want := lanes[0].held()[0], rows[0].Paused.Value; got < want*99/100 || got > want*101/100 {
			t.Errorf("%s: the lane holds %d ns, want %d", name, got, want)
		}
	}
}

func TestLongCapturesStayBoundedAndKeepEveryEvent(t *testing.T) {
	s := scenario.Scenario{
		Seed: 1, Isolated: true, Hops: scenario.Path(2), Points: []scenario.Point{{Name: "leaf", Snap: 128}},
		Flows: []scenario.Flow{{
			Connections: 100, Near: scenario.Hosts(4), Far: scenario.Hosts(4), MTU: 1024,
			Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 16 << 10, Messages: 120},
		}},
	}
	s.Hops[0].Forward.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Data, OneIn: 300}}
	r, p := gather(t, played(s), analyze.Options{})
	kept := 0
	for _, c := range p.Connections {
		kept += len(c.Tracks[0].Packets)
		if !slices.IsSortedFunc(c.Tracks[0].Packets, func(a, b Packet) int { return int(a.Frame - b.Frame) }) {
			t.Errorf("%s: the packets are out of order", c.Name)
		}
	}
	data, err := json.Marshal(p)
	if most := spreadPackets + nearPackets; r.Totals.Frames < 200_000 || kept > most || err != nil || len(data) > 3e6 {
		t.Errorf("of %d frames it keeps %d, in %d bytes (%v)", r.Totals.Frames, kept, len(data), err)
	}
	for i, e := range r.Events {
		v := p.Views[report.EventPlot(0, i)]
		packets := p.Connections[v.Connections[0]].Tracks[0].Packets
		for _, frame := range report.FramesOf(0, &e) {
			if !slices.ContainsFunc(packets, func(p Packet) bool { return p.Frame == Frame(frame.ID.Number()) }) {
				t.Fatalf("frame %d of event %d is not plotted", frame.ID.Number(), i)
			}
		}
	}
}

func TestSelectionHoldsInThePlots(t *testing.T) {
	r, p := gather(t, played(incident("loss")), analyze.Options{To: analyze.Moment{Offset: 2 * time.Millisecond}})
	var plotted uint64
	for _, c := range p.Connections {
		plotted += uint64(len(c.Tracks[0].Packets))
	}
	if plotted == 0 || plotted > r.Totals.RoCEFrames {
		t.Errorf("%d packets are plotted, and %d were selected", plotted, r.Totals.RoCEFrames)
	}
}

func TestChangedInputLeavesTheTimeline(t *testing.T) {
	r := reportOn(t, file("write-loss/b"), analyze.Options{})
	for _, other := range []string{"ud-clean/b", "corruption/b"} {
		p, err := Gather(t.Context(), r, file(other))
		if !errors.Is(err, report.ErrChanged) || p.Missing == "" || len(p.Connections) > 0 || sum(p.Points[0].Series.Bytes) == 0 {
			t.Errorf("with %s in its place: %v, and %d connections", other, err, len(p.Connections))
		}
	}
}

func TestAccountLanesAgreeWithTheRows(t *testing.T) {
	r, p := gather(t, file("write-loss/a"), analyze.Options{})
	row := &r.Connections[0]
	times := p.Connections[0].Tracks[0].Account.held()
	for i, state := range analyze.States() {
		if off := times[int64(i)] - row.Time.Of(state); max(off, -off) > row.Duration/20 {
			t.Errorf("%s: the lane has %d ns, and the row %d", state, times[int64(i)], row.Time.Of(state))
		}
	}
}

func TestACollectiveHasALaneForEachHostInItsOrder(t *testing.T) {
	a, b := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	r := &report.Report{Result: &analyze.Result{}}
	r.Collective = &analyze.Collective{Order: []netip.Addr{a, b}, Hosts: []analyze.Member{
		{Host: b, Steps: []analyze.Step{{Start: 10, FirstSend: 50, End: 100, Own: 45}}},
		{Host: a, Steps: []analyze.Step{{Start: 10, FirstSend: 10, End: 100, Input: 60}}},
	}}
	var got []string
	for _, band := range Of(r).Points[0].Steps {
		got = append(got, fmt.Sprint(band.Label, band.Cells))
	}
	if want := []string{"10.0.0.1[[10 90 0 0 30 2 60]]", "10.0.0.2[[10 40 0 1 40] [50 50 0 0 45 1 5]]"}; !slices.Equal(got, want) {
		t.Errorf("the lanes are %q, want %q", got, want)
	}
}

func TestBandsKeepEachStatesTimeWithinTheirBound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, most := range []int{1, 20, 10_000} {
		b, want, now := &Band{most: most}, map[int64]int64{}, int64(0)
		var pinned []int64
		for range 3000 {
			state, length := random.Int64N(4), random.Int64N(1<<random.IntN(20))
			if state == 0 && length > 1<<17 && b.pin(0, now) {
				pinned = append(pinned, now)
			}
			b.add(int(state), now, now+length, 1)
			want[state], now = want[state]+length, now+length+random.Int64N(2)
		}
		for _, time := range pinned {
			if !slices.ContainsFunc(b.Cells, func(c Cell) bool { return c[cellStart] <= time && time < c.end() && len(c) == cellStates+2 }) {
				t.Errorf("at most %d: the pinned stretch at %d was joined with another state", most, time)
			}
		}
		got := b.held()
		for state := range want {
			if got[state] != want[state] || len(b.Cells) > max(most, 2)+2*len(pinned) || len(b.Cells) < min(most, 3000)/3 {
				t.Errorf("at most %d: %d cells hold %v, want %v", most, len(b.Cells), got, want)
			}
		}
	}
}

func TestPacketsAreWrittenAsSteps(t *testing.T) {
	text, _ := Packets{{Time: 5, PSN: 100, Frame: 1}, {Time: 9, PSN: 7, Frame: 4, Kind: ACK, Requester: 1}, {Time: 8, PSN: 99, Frame: 5, Kind: Resend, Marked: true}}.MarshalText()
	if want := "5 100 1 0 4 7 3 10 -1 -1 1 20"; string(text) != want {
		t.Errorf("got %q, want %q", text, want)
	}
}
