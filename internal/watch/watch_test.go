package watch

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

// replay is a source that needs no stopping.
type replay struct{ capture.Source }

func (replay) Stop() {}

func ignore(*Update) error { return nil }

func run(t *testing.T, source capture.Source, config Config) *Update {
	t.Helper()
	defer source.Close()
	config.Interval = time.Hour
	last, err := Run(replay{source}, config, ignore)
	if err != nil {
		t.Fatal(err)
	}
	return last
}

func TestWatchFindsWhatAnalyzeFinds(t *testing.T) {
	transfer := sample.Transfer(2000, 300, 900, 1500)
	want, err := analyze.Run(t.Context(), transfer.Source(0), analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	// A small ring that never fires has the watch judge many times on the way.
	got := run(t, transfer.Source(0), Config{Trigger: NewTrigger([]string{rules.FatalNAK}, 1<<18, time.Hour)})
	if got.Result.Totals != want.Totals || want.Totals.LossesBefore != 3 || got.Fired != nil {
		t.Errorf("watch has %+v and fired on %v; analyze has %+v", got.Result.Totals, got.Fired, want.Totals)
	}
}

func TestTriggerKeepsBothSidesOfTheFirstLoss(t *testing.T) {
	const ringSize = 1 << 20
	trigger := NewTrigger([]string{rules.PacketLoss}, ringSize, time.Hour)
	last := run(t, sample.Transfer(4000, 1000, 3000).Source(0), Config{Trigger: trigger})
	if last.Fired == nil || last.Result.Totals.LossesBefore != 1 {
		t.Fatalf("it ended with %+v, and fired on %v", last.Result.Totals, last.Fired)
	}
	var frames, size int
	var proofs []int
	var previous capture.FrameID
	for record, comment := range trigger.Frames() {
		if frames++; frames > 1 && record.ID != previous+1 {
			t.Fatalf("frame %d follows %d", record.ID, previous)
		}
		previous, size = record.ID, size+len(record.Data)
		if strings.HasPrefix(comment, "packet-loss: ") {
			proofs = append(proofs, frames)
		}
	}
	if size > ringSize || size < ringSize*3/4 {
		t.Errorf("the ring of %d bytes holds %d", ringSize, size)
	}
	if len(proofs) != len(last.Fired.Evidence.Frames) || len(proofs) == 0 || proofs[0] < frames/3 || proofs[0] > frames*5/6 {
		t.Errorf("the proofs are at %v of %d frames, want %d near the middle", proofs, frames, len(last.Fired.Evidence.Frames))
	}
}

func TestTriggerArmsAgainWhenItsFindingIsWithdrawn(t *testing.T) {
	trigger := NewTrigger([]string{"gap"}, 1<<20, time.Hour)
	trigger.consider([]finding.Finding{{ID: "other"}, {ID: "gap"}}, false)
	if trigger.fired == nil || trigger.complete {
		t.Fatalf("got %+v, want it fired and waiting", trigger)
	}
	trigger.consider([]finding.Finding{{ID: "other"}}, true)
	if trigger.fired != nil || trigger.complete {
		t.Errorf("got %+v, want it armed", trigger)
	}
}

func TestTrackerTellsEachThingOnce(t *testing.T) {
	loss := func(n uint64, host string) finding.Finding {
		return finding.Finding{ID: "loss", Severity: finding.Warning, Count: n, Hosts: []string{host}}
	}
	note := func(id string, n uint64) finding.Finding {
		return finding.Finding{ID: id, Severity: finding.Info, Count: n}
	}
	var tracked tracker
	steps := []struct {
		findings []finding.Finding
		want     string
	}{
		{[]finding.Finding{loss(1, "a"), note("passing", 1), note("lasting", 1)}, "new loss"},
		{[]finding.Finding{loss(1, "a"), note("lasting", 2)}, "new lasting"},
		{[]finding.Finding{loss(1, "b"), loss(2, "a"), note("lasting", 3)}, "new loss, changed loss"},
		{[]finding.Finding{loss(1, "b"), loss(2, "a")}, "withdrawn lasting"},
		{[]finding.Finding{loss(1, "b"), loss(2, "a"), note("last", 1)}, "new last"},
	}
	var shown []Tracked
	for i, step := range steps {
		var changes []Change
		shown, changes = tracked.follow(step.findings, time.Unix(int64(i), 0), i == len(steps)-1)
		var got []string
		for _, c := range changes {
			got = append(got, string(c.State)+" "+c.Finding.ID)
		}
		if strings.Join(got, ", ") != step.want {
			t.Errorf("update %d: got %q, want %q", i, got, step.want)
		}
	}
	if len(shown) != 3 || shown[1].Latest.Unix() != 2 {
		t.Errorf("got %+v, want three, the second last seen at update 2", shown)
	}
}

// churn opens a new connection every second of its own clock, for days, and samples the heap as it goes.
type churn struct {
	record capture.Record
	frames int
	heap   []uint64
}

const churnDay = 86_400

func (c *churn) Next() (*capture.Record, error) {
	if c.frames%churnDay == 0 && c.frames > 0 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		if c.heap = append(c.heap, memory.HeapAlloc); len(c.heap) == 3 {
			return nil, io.EOF
		}
	}
	c.frames++
	const destQP = 47
	copy(c.record.Data[destQP:], []byte{byte(c.frames >> 16), byte(c.frames >> 8), byte(c.frames)})
	c.record.Time, c.record.ID = int64(c.frames)*int64(time.Second), capture.NewFrameID(0, uint64(c.frames))
	return &c.record, nil
}

func (*churn) Inputs() []capture.Input { return []capture.Input{{Name: "churn"}} }
func (*churn) Close() error            { return nil }

func TestMemoryStaysFlatOverDays(t *testing.T) {
	frame := sample.Write(1, 256)
	source := &churn{record: capture.Record{Data: frame[:70], Length: uint32(len(frame)), LinkType: capture.LinkEthernet}}
	last := run(t, source, Config{})
	if growth := int64(source.heap[2] - source.heap[0]); growth > 1<<20 || last.Result.Totals.Connections < 3*churnDay-1 {
		t.Errorf("the heap went %v over %d connections", source.heap, last.Result.Totals.Connections)
	}
}

func TestNoTrafficIsAFindingOnlyAtTheEnd(t *testing.T) {
	isNoRoCE := func(f Tracked) bool { return f.ID == rules.NoRoCE }
	enough := errors.New("enough")
	last, err := Run(replay{quiet{}}, Config{Interval: time.Millisecond}, func(u *Update) error {
		if slices.ContainsFunc(u.Findings, isNoRoCE) {
			t.Error("an update complained of a quiet link")
		}
		return enough
	})
	if !errors.Is(err, enough) || !slices.ContainsFunc(last.Findings, isNoRoCE) {
		t.Errorf("it ended with %v and %+v", err, last.Findings)
	}
}

type quiet struct{ *churn }

func (quiet) Next() (*capture.Record, error) { return nil, capture.ErrIdle }
