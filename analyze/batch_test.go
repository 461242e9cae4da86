package analyze_test

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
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

func TestAddAllAgreesWithAdd(t *testing.T) {
	var scenarios []scenario.Scenario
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
	for i, s := range scenarios {
		packets := decoded(s, i%len(s.Points), 10_000)
		batched, single := analyze.New(analyze.Options{}), analyze.New(analyze.Options{})
		marks := make([]analyze.Mark, len(packets))
		batched.AddAll(packets, marks)
		for n := range packets {
			if mark := single.Add(&packets[n]); mark != marks[n] {
				t.Fatalf("scenario %d, frame %d: marked %q alone and %q in a batch", i, n+1, mark, marks[n])
			}
		}
		if want, got := asJSON(t, single.Result()), asJSON(t, batched.Result()); want != got {
			t.Fatalf("scenario %d: %s", i, cmp.Diff(want, got))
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
