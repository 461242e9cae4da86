package triage

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// merged returns all the points' frames on one interface, in order of their stamps, as mergecap writes them.
func merged(t *testing.T, s scenario.Scenario, edits ...func(point int, frame []byte)) ([]byte, *scenario.Ledger) {
	t.Helper()
	var records []capture.Record
	ledger, err := s.Run(func(point int, r *capture.Record) error {
		records = append(records, *r)
		records[len(records)-1].Data = slices.Clone(r.Data)
		for _, edit := range edits {
			edit(point, records[len(records)-1].Data)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.SortStableFunc(records, func(a, b capture.Record) int { return cmp.Compare(a.Time, b.Time) })
	var file bytes.Buffer
	writer, err := capture.NewWriter(&file, capture.Section{})
	if err == nil {
		err = writer.AddInterface(capture.Interface{LinkType: capture.LinkEthernet})
	}
	for i := 0; err == nil && i < len(records); i++ {
		err = writer.WritePacket(&records[i], "")
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), ledger
}

func twoEnds(op scenario.Op, ipv6 bool, offset time.Duration) scenario.Scenario {
	s := scenario.Scenario{
		Seed: 7, Duration: 4 * time.Millisecond, Speed: 25 * scenario.Gbps, Isolated: true, Hops: scenario.Path(3),
		Flows:  []scenario.Flow{{Connections: 4, Timeout: 8, IPv6: ipv6, Work: scenario.Work{Ops: []scenario.Op{op}, Size: 8 << 10}}},
		Points: []scenario.Point{{Name: "a", Snap: 96}, {Name: "b", Snap: 96, Offset: offset}},
	}
	s.Hops[1].Routed = false
	return s
}

func TestTwoEndsOnOneInterfaceKeepTheirDrops(t *testing.T) {
	drop := []scenario.Fault{{Do: scenario.Drop, OneIn: 300}}
	for _, offset := range []time.Duration{50 * time.Microsecond, time.Millisecond, 37 * time.Second} {
		for _, op := range []scenario.Op{scenario.Write, scenario.Read} {
			for variant := range 8 {
				s := twoEnds(op, variant&1 != 0, offset*time.Duration(1-variant&2))
				if variant&4 != 0 {
					s.Hops[1].Forward.Faults, s.Hops[1].Reverse.Faults = drop, drop
				}
				t.Run(fmt.Sprint(offset, "/", op, "/", variant), func(t *testing.T) {
					data, ledger := merged(t, s)
					path := gatherFromStdin(t, data).Path
					if path == nil || len(path.Hops) != 1 {
						t.Fatalf("no hop was found")
					}
					got, want := path.Hops[0], ledger.Hops[0]
					if lost := want.Forward.Lost + want.Reverse.Lost; got.Forward.Lost+got.Reverse.Lost != lost || variant&4 != 0 && lost == 0 {
						t.Errorf("%d and %d lost, want %d in all", got.Forward.Lost, got.Reverse.Lost, lost)
					}
					for _, d := range got.Directions() {
						if d.Reordered+d.CaptureMissed+d.OnlyDownstream != 0 {
							t.Errorf("%s to %s: %+v", d.Upstream, d.Downstream, d.Counts)
						}
					}
				})
			}
		}
	}
}

// With one clock the copies are what a mirror of both ends' ports gives, however late the second comes.
func TestCopiesOnOneClockStayAMirrors(t *testing.T) {
	for _, delay := range []time.Duration{5 * time.Microsecond, 600 * time.Microsecond} {
		s := twoEnds(scenario.Read, false, 0)
		s.Hops[1].Delay, s.Flows[0].Timeout = delay, 14
		data, _ := merged(t, s)
		facts := gatherFromStdin(t, data)
		if totals := facts.Captures[0].Totals; facts.Path != nil || totals.MirrorDuplicates != totals.RoCEFrames || len(facts.Captures[0].Events) > 0 {
			t.Errorf("a delay of %v gives %+v and the events %+v", delay, totals, facts.Captures[0].Events)
		}
	}
}

func TestAMergedHopThatClearsMarksIsSeenUnlessItsCopiesMayHaveSwapped(t *testing.T) {
	unmark := func(point int, frame []byte) {
		const untaggedTOS, tagSize = 15, 4
		tos := &frame[untaggedTOS]
		if frame[12] == 0x81 {
			tos = &frame[untaggedTOS+tagSize]
		}
		if point == 1 && *tos&3 == decode.CE {
			*tos ^= decode.CE ^ decode.ECT0
		}
	}
	for offset, cleared := range map[time.Duration]bool{time.Millisecond: false, 37 * time.Second: true} {
		s := twoEnds(scenario.Write, false, offset)
		s.Hops[0].Forward.Faults = []scenario.Fault{{Do: scenario.MarkCE, Kinds: scenario.Requests, OneIn: 100}}
		data, _ := merged(t, s, unmark)
		facts := gatherFromStdin(t, data)
		if d := facts.Path.Hops[0].Forward; (d.ECNCleared > 0) != cleared || (d.CEMarked > 0) == cleared || doubtsMarks(facts) == cleared {
			t.Errorf("with clocks %v apart: %+v, and marks in doubt: %v", offset, d.Counts, doubtsMarks(facts))
		}
	}
}

func TestAMergedHopThatSetsMarksLeavesNoDoubt(t *testing.T) {
	s := twoEnds(scenario.Write, false, time.Millisecond)
	s.Hops[1].Forward.Faults = []scenario.Fault{{Do: scenario.MarkCE, Kinds: scenario.Requests, OneIn: 100}}
	data, _ := merged(t, s)
	if facts := gatherFromStdin(t, data); facts.Path.Hops[0].Forward.CEMarked == 0 || doubtsMarks(facts) {
		t.Errorf("the hop is %+v", facts.Path.Hops[0].Forward)
	}
}

func doubtsMarks(facts *rules.Facts) bool {
	return slices.ContainsFunc(facts.Coverage().Gaps, func(o finding.Omission) bool { return o.Reason == "marks-in-doubt" })
}

func TestEveryFrameOfAMergedCaptureIsTimedFromTheStartOfItsFile(t *testing.T) {
	for _, offset := range []time.Duration{time.Millisecond, -time.Millisecond} {
		data, _ := merged(t, twoEnds(scenario.Write, false, offset))
		facts := gatherFromStdin(t, data)
		facts.Settings = []settings.Setting{{Name: settings.Trust, Text: "dscp"}, {Name: settings.PFC, Values: []int{7}}}
		var cited int
		for _, f := range rules.Judge(facts) {
			for _, frame := range f.Evidence.Frames {
				if cited++; *frame.Time-*frame.Offset != facts.Path.Points[0].Origin {
					t.Errorf("with clocks %v apart, %s puts frame %d at %d ns", offset, f.ID, frame.Number, *frame.Offset)
				}
			}
		}
		if cited == 0 {
			t.Error("no finding cites a frame")
		}
	}
}
