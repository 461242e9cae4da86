package analyze_test

import (
	"fmt"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
)

func TestANewPauseReplacesTheTimer(t *testing.T) {
	// At 100 Gb/s, 65,535 quanta are 335.5 us and 4,000 are 20.48 us.
	const text = "p65535 +29us p65535 +29us p0 +1ms p4000 +1ms w1"
	row := play(text, analyze.Options{LinkSpeed: 100e9}).PFC[0]
	if row.XOFF != 3 || row.XON != 1 || row.Paused.Value != 80_480 || row.Longest.Value != 60_000 || row.Stretches.Value != 2 {
		t.Errorf("got %+v", row)
	}
	if row := play(text, analyze.Options{}).PFC[0]; row.Paused.Known || row.Duty.Known || row.Quanta != 2*65535+4000 {
		t.Errorf("with no link speed, got %+v", row)
	}
}

func TestCNPTiming(t *testing.T) {
	r := play("w1 a1 w2:ce w3:ce +2us c0 +49us c0 w4:ce +6us c0 a4", analyze.Options{})
	delay, interval := r.Congestion.CEToCNP, r.Congestion.CNPInterval
	if delay.Count != 2 || delay.Min != 3000 || delay.Max != 7000 {
		t.Errorf("mark to CNP is %+v", delay)
	}
	if interval.Count != 2 || interval.Min != 8000 || interval.Max != 50_000 {
		t.Errorf("between CNPs is %+v", interval)
	}
	if r := play("w1 a1", analyze.Options{}); r.Congestion.CEToCNP != nil || r.Totals.CaptureDropped.Known {
		t.Error("what is unknown must be null")
	}
}

func loopOf(t *testing.T, r *analyze.Result, sender string) *analyze.Loop {
	t.Helper()
	for _, f := range r.Flows {
		if f.Src.String() == sender && f.Loop != nil {
			return f.Loop
		}
	}
	t.Fatalf("no data from %s", sender)
	return nil
}

func TestTheResponderSendsREADData(t *testing.T) {
	r := play("r1 F1 M2:ce c0:back M3 L4", analyze.Options{})
	if l := loopOf(t, r, "10.0.0.2"); l.Marked != 1 || l.CNPs != 1 || l.CEToCNP.Count != 1 {
		t.Errorf("got %+v", l)
	}
}

func TestCNPsBesideNAKs(t *testing.T) {
	if l := loopOf(t, play("w1-4 n2 c0 w2-4 +1ms w5-8 c0 n6 w6-8 a8 +1ms c0", analyze.Options{}), "10.0.0.1"); l.CNPs != 3 || l.BesideNAK != 2 {
		t.Errorf("got %+v", l)
	}
}

func TestAnOuterMarkReachesECNCapableData(t *testing.T) {
	if got := play("w1:tos=3 w2:tos=3:ecn=0 w3:tos=2", analyze.Options{}).Totals.CE; got != 1 {
		t.Errorf("%d marks", got)
	}
}

func TestTheTimelineStaysBounded(t *testing.T) {
	r := play("w1-1000 +1h w1001:ce -2h w1002 a1002", analyze.Options{})
	var bytes uint64
	for _, b := range r.Timeline.Bytes {
		bytes += b
	}
	if n := len(r.Timeline.Bytes); n > 256 || bytes != r.Totals.Bytes || r.Timeline.CE[n-1] != 1 || r.Capture.ClockSteps != 1 {
		t.Errorf("%d steps hold %d of %d bytes; %d clock steps", n, bytes, r.Totals.Bytes, r.Capture.ClockSteps)
	}
}

func TestAShortPauseAfterALongOneExplainsAStalledRead(t *testing.T) {
	const long = "w1 a1 w2 a2 w3 a3 r4 p65535 +300us p65535 +300us p65535 +300us p0 F4 M5 "
	const retry = " +300us r6:len=2048 M6 L7 w8 a8"
	for pause, want := range map[string]uint64{"p65535": 0, "p10": 1} {
		if r := play(long+pause+retry, analyze.Options{LinkSpeed: 100e9}); r.Totals.LossesBefore != want {
			t.Errorf("after %s: %s; want %d losses", pause, story(r), want)
		}
	}
}

func TestARateStaysOnlyIfTheCutsCouldHaveReachedIt(t *testing.T) {
	// About 8 Gb/s under CNPs for 190 us, in which three cuts reach it from 40 Gb/s and not from 100.
	text := "w1 a1 w2-200 "
	for psn := 201; psn < 400; psn += 20 {
		text += fmt.Sprintf("c0 w%d-%d ", psn, psn+19)
	}
	for speed, want := range map[uint64]analyze.Outcome{40e9: analyze.Unchanged, 100e9: analyze.Unclear} {
		if e := loopOf(t, play(text+"a400", analyze.Options{LinkSpeed: speed}), "10.0.0.1").Episodes[0]; e.Outcome != want {
			t.Errorf("on a link of %d: %+v", speed, e)
		}
	}
}
