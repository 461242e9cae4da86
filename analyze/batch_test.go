package analyze_test

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

func decoded(s scenario.Scenario, point, limit int) (packets []decode.Packet) {
	source, decoder := s.Source(point), decode.NewDecoder(decode.Options{})
	defer source.Close()
	for len(packets) < limit {
		record, err := source.Next()
		if err != nil {
			break
		}
		packets = append(packets, decode.Packet{})
		decoder.Decode(record, &packets[len(packets)-1])
	}
	return packets
}

func troubledScenarios() (scenarios []scenario.Scenario) {
	for _, incident := range scenario.Incidents() {
		scenarios = append(scenarios, incident.Scenario)
	}
	for _, p := range properties() {
		for seed := range uint64(8) {
			d := dice{rand.New(rand.NewPCG(seed, 2))}
			s := d.traffic(seed)
			p.trouble(d, &s)
			scenarios = append(scenarios, s)
		}
	}
	return scenarios
}

// addShort gives an analyzer as many frames as there are marks, in the short form and in batches of many lengths.
func addShort(source capture.Source, a *analyze.Analyzer, marks []analyze.Mark) {
	defer source.Close()
	reader, batch := brief.NewReader(source, decode.NewDecoder(decode.Options{})), &brief.Batch{}
	for size := 1; len(marks) > 0; size = size*7%500 + 1 {
		_ = reader.Fill(batch, min(size, len(marks))) // the frames were read once before
		a.AddBatch(batch, marks)
		marks = marks[len(batch.Frames):]
	}
}

func TestBatchesAgreeWithAdd(t *testing.T) {
	for i, s := range troubledScenarios() {
		point := i % len(s.Points)
		packets := decoded(s, point, 10_000)
		single, whole, short := analyze.New(analyze.Options{}), analyze.New(analyze.Options{}), analyze.New(analyze.Options{})
		wholeMarks, shortMarks := make([]analyze.Mark, len(packets)), make([]analyze.Mark, len(packets))
		whole.AddAll(packets, wholeMarks)
		addShort(s.Source(point), short, shortMarks)
		for n := range packets {
			if mark := single.Add(&packets[n]); mark != wholeMarks[n] || mark != shortMarks[n] {
				t.Fatalf("scenario %d, frame %d: marked %q alone, and %q and %q in batches", i, n+1, mark, wholeMarks[n], shortMarks[n])
			}
		}
		want := asJSON(t, single.Result())
		for _, batched := range []*analyze.Analyzer{whole, short} {
			if got := asJSON(t, batched.Result()); want != got {
				t.Fatalf("scenario %d: %s", i, cmp.Diff(want, got))
			}
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	packets := decoded(scenario.Scenario{
		Hops: scenario.Path(2), Points: []scenario.Point{{Snap: 128}},
		Flows: []scenario.Flow{{Connections: 1000, MTU: 4096, Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 1 << 16, Messages: 12}}},
	}, 0, 200_000)
	b.Run("one by one", func(b *testing.B) {
		for b.Loop() {
			a := analyze.New(analyze.Options{})
			for i := range packets {
				a.Add(&packets[i])
			}
		}
	})
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			analyze.New(analyze.Options{}).AddAll(packets, nil)
		}
	})
}
