package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// oneMessage sends four packets' worth, from PSN 0, past two points.
func oneMessage(op Op, style Style) Scenario {
	return Scenario{
		Hops:   Path(3),
		Points: []Point{{Name: "near"}, {Name: "far"}},
		Flows:  []Flow{{Style: style, PSN: AlwaysZero, Work: Work{Ops: []Op{op}, Size: 4 * defaultMTU, Messages: 1}}},
	}
}

// dropSecond drops the first copy of PSN 1.
func dropSecond(kind Kind) []Fault { return []Fault{{Do: Drop, Kinds: kind, OddPSN: true, Limit: 1}} }

// packets decodes one point's capture.
func packets(t *testing.T, s Scenario, point int) []decode.Packet {
	t.Helper()
	var all []decode.Packet
	decoder := decode.NewDecoder(decode.Options{})
	_, err := s.Run(func(at int, r *capture.Record) error {
		if at == point {
			all = append(all, decode.Packet{})
			decoder.Decode(r, &all[len(all)-1])
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// wire writes each packet as its opcode in hex and its PSN, and a NAK as its syndrome and PSN.
func wire(all []decode.Packet) string {
	var words []string
	for _, p := range all {
		code := uint8(p.Opcode)
		if p.Opcode == bth.Acknowledge && !p.Syndrome.IsACK() {
			code = uint8(p.Syndrome)
		}
		words = append(words, fmt.Sprintf("%02x:%d", code, p.PSN))
	}
	return strings.Join(words, " ")
}

func TestEndpointsFollowTheProtocol(t *testing.T) {
	const write = "06:0 07:1 07:2 08:3"
	for _, c := range []struct {
		name string
		s    Scenario
		want string
	}{
		{"write", oneMessage(Write, ConnectX), write + " 11:3"},
		{"atomic", oneMessage(Atomic, ConnectX), "14:0 12:0"},
		{"one NAK, then go back N", oneMessage(Write, ConnectX).onForward(1, dropSecond(Requests)...), write + " 60:1 07:1 07:2 08:3 11:3"},
		{"a lost ACK leaves only the timeout", oneMessage(Write, ConnectX).with(func(s *Scenario) {
			s.Hops[1].Reverse.Faults = dropSecond(ACKs)
		}), write + " " + write + " 11:3"},
		{"eight sends, then it gives up", oneMessage(Atomic, ConnectX).onForward(1, Fault{Do: Drop}), strings.Repeat("14:0 ", 7) + "14:0"},
		{"a READ takes its whole span", oneMessage(Read, ConnectX).with(func(s *Scenario) {
			s.Flows[0].Work.Messages, s.Flows[0].Work.Size = 2, 2*defaultMTU
		}), "0c:0 0c:2 0d:0 0f:1 0d:2 0f:3"},
		{"ConnectX retries a READ from FIRST", oneMessage(Read, ConnectX).with(func(s *Scenario) {
			s.Hops[1].Reverse.Faults = dropSecond(ReadResponses)
		}), "0c:0 0d:0 0e:2 0f:3 0c:1 0d:1 0e:2 0f:3"},
		{"Soft-RoCE retries a READ from MIDDLE", oneMessage(Read, SoftRoCE).with(func(s *Scenario) {
			s.Hops[1].Reverse.Faults = dropSecond(ReadResponses)
		}), "0c:0 0d:0 0e:2 0f:3 0c:1 0e:1 0e:2 0f:3"},
		{"ACKs merge", oneMessage(Send, ConnectX).with(func(s *Scenario) {
			f := &s.Flows[0]
			f.AckDelay, f.Work.Messages, f.Work.Size = 5*us, 3, 8
		}), "04:0 04:1 04:2 11:2"},
		{"a refusal is final", oneMessage(Write, ConnectX).with(func(s *Scenario) { s.Flows[0].Work.RefuseAt = 1 }), write + " 62:0"},
		{"UC does not resend", oneMessage(Write, ConnectX).with(func(s *Scenario) { s.Flows[0].UC = true }).
			onForward(1, dropSecond(Requests)...), "26:0 27:1 27:2 28:3"},
		{"a swap draws two NAKs", oneMessage(Write, ConnectX).with(func(s *Scenario) { s.Hops[1].Jitter = 0 }).
			onForward(1, Fault{Do: Reorder, By: 130, OddPSN: true, Limit: 1}), write + " 60:1 60:2 07:1 07:2 08:3 11:3"},
		{"out-of-order placement draws none", oneMessage(Write, ConnectX).with(func(s *Scenario) { s.Flows[0].OutOfOrder = true }).
			onForward(1, Fault{Do: Reorder, By: us, OddPSN: true, Limit: 1}), write + " 11:3"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := wire(packets(t, c.s, 0)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestLedgerPlacesALoss(t *testing.T) {
	s := oneMessage(Write, ConnectX).onForward(1, dropSecond(Requests)...)
	s.Hops[1].Jitter = 0
	want := &Ledger{
		Dropped: 1,
		Points: []PointTruth{
			{Frames: 9, RoCEFrames: 9, NAKSequence: 1, PairedConnections: exactly(1), ResentRequests: exactly(3), LossesAfter: exactly(1), Losses: 1},
			{Frames: 8, RoCEFrames: 8, NAKSequence: 1, PairedConnections: exactly(1), ResentRequests: exactly(3), LossesBefore: exactly(1), Losses: 1},
		},
		Hops: []HopTruth{{
			Forward: LaneTruth{Matched: 6, Lost: 1, MinDelay: 2 * us, MaxDelay: 2 * us},
			Reverse: LaneTruth{Matched: 2, MinDelay: 2 * us, MaxDelay: 2 * us},
		}},
	}
	if diff := cmp.Diff(want, s.Ledger(), cmpopts.IgnoreFields(Ledger{}, "Ends")); diff != "" {
		t.Error(diff)
	}
}

func TestLedgerTellsACaptureMissFromALoss(t *testing.T) {
	s := oneMessage(Write, ConnectX)
	s.Points[1].Faults = []Fault{{Do: Drop, Kinds: Requests, OddPSN: true}}
	ledger := s.Ledger()
	// PSN 1 lies between two captured packets, and PSN 3 does not.
	if got, want := ledger.Points[1].CaptureMissed, (Bound{Evident: 1, Most: 2}); got != want {
		t.Errorf("capture missed %+v, want %+v", got, want)
	}
	if got := ledger.Hops[0].Forward; got.Matched != 2 || got.CaptureMissed != 1 || got.Unjudged != 1 || got.Lost != 0 {
		t.Errorf("forward is %+v, want 2 matched, 1 missed and 1 unjudged", got)
	}
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	truth := PointTruth{Frames: 3, LossesAfter: Bound{Evident: 1, Most: 2}}
	for _, c := range []struct {
		losses uint64
		wrong  bool
	}{{0, true}, {1, false}, {2, false}, {3, true}} {
		lines := strings.Join(truth.Check(map[string]uint64{"frames": 3, "losses_after": c.losses}), "\n")
		if strings.Contains(lines, "losses_after") != c.wrong || !strings.Contains(lines, "cnp is missing") {
			t.Errorf("with %d losses:\n%s", c.losses, lines)
		}
	}
}

// The frames must say what the ledger says, whatever their framing.
func TestFramesMatchTheLedger(t *testing.T) {
	for _, ipv6 := range []bool{false, true} {
		s := congested(1, "near", "far").onForward(1, Fault{Do: Corrupt, Kinds: Data, OneIn: 50})
		s.Duration, s.Points[1].Snap, s.Flows[0].IPv6 = ms, 0, ipv6
		s.Flows[0].Back = Work{Ops: []Op{Read, Send, Atomic}, MaxSize: 9000, Gap: 20 * us, NotReadyOneIn: 9}
		var got PointTruth
		for _, p := range packets(t, s, 1) {
			got.RoCEFrames += one(p.Kind == decode.RoCE && p.Has(decode.ICRCChecked) && p.Has(decode.IPv6) == ipv6)
			got.ICRCErrors += one(p.Has(decode.ICRCWrong))
			got.CE += one(p.ECN() == decode.CE)
			got.CNP += one(p.Opcode == bth.CNP)
			got.NAKRNR += one(p.Has(decode.HasAETH) && p.Syndrome.IsRNR())
		}
		truth := s.Ledger().Points[1]
		want := PointTruth{RoCEFrames: truth.Frames, ICRCErrors: truth.ICRCErrors, CE: truth.CE, CNP: truth.CNP, NAKRNR: truth.NAKRNR}
		if got != want || min(got.ICRCErrors, got.CE, got.CNP, got.NAKRNR) == 0 {
			t.Errorf("IPv6 %v: got %+v, want %+v, and some of each", ipv6, got, want)
		}
	}
}

func TestCNPsSlowTheSender(t *testing.T) {
	delay := func(ignore bool) time.Duration {
		s := congested(1, "near", "far")
		s.Flows[0].IgnoreCNP = ignore
		return s.Ledger().Hops[0].Forward.MaxDelay
	}
	if obeyed, ignored := delay(false), delay(true); obeyed >= ignored*2/3 {
		t.Errorf("the queue reached %v with rate cuts, and %v without", obeyed, ignored)
	}
}

func TestPauseStopsTheSender(t *testing.T) {
	for _, c := range []struct {
		pause   Pause
		stopped bool
	}{{Pause{}, true}, {Pause{Global: true}, true}, {Pause{Ignored: true}, false}, {Pause{Priority: 4}, false}} {
		c.pause.From, c.pause.For = ms, ms
		s := paused(c.pause)
		s.Points[0].From, s.Points[0].Until = ms+10*us, 2*ms
		if frames := s.Ledger().Points[0].RoCEFrames; (frames == 0) != c.stopped {
			t.Errorf("%+v: %d frames during the pause", c.pause, frames)
		}
	}
}

func TestSourceRepeatsTheRunOnItsOwnClock(t *testing.T) {
	s := oneMessage(Read, ConnectX)
	want := packets(t, s, 1)
	s.Points[1].Offset, s.Points[1].Drift = time.Hour, 1e6
	source, decoder := s.Source(1), decode.NewDecoder(decode.Options{})
	defer source.Close()
	var got []decode.Packet
	for r, err := source.Next(); err == nil; r, err = source.Next() {
		var p decode.Packet
		decoder.Decode(r, &p)
		p.Time = Epoch + (p.Time-Epoch-int64(time.Hour))/2
		got = append(got, p)
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got) != 5 {
		t.Errorf("%d frames, want 5\n%s", len(got), diff)
	}
}

func BenchmarkRun(b *testing.B) {
	s := training("leaf")
	frames := 0
	for b.Loop() {
		_, _ = s.Run(func(int, *capture.Record) error {
			frames++
			return nil
		})
	}
	b.ReportMetric(float64(frames)/b.Elapsed().Seconds(), "frames/s")
}
