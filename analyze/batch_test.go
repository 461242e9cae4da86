package analyze_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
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
// The halves of some batches are looked up beforehand.
func addShort(source capture.Source, a *analyze.Analyzer, marks []analyze.Mark) {
	defer source.Close()
	reader, batch := brief.NewReader(source, decode.NewDecoder(decode.Options{})), &brief.Batch{}
	help := analyze.Lookahead(a)
	for size := 1; len(marks) > 0; size = size*7%500 + 1 {
		_ = reader.Fill(batch, min(size, len(marks))) // the frames were read once before
		if size%3 == 0 {
			help(batch)
		}
		a.AddBatch(batch, marks)
		marks = marks[len(batch.Frames):]
	}
}

// agreesWithAdd holds a way to add packets in batches to the marks and the result that they have one by one.
func agreesWithAdd(t *testing.T, number int, packets []decode.Packet, add func(*analyze.Analyzer, []analyze.Mark)) {
	t.Helper()
	single, batched, marks := analyze.New(analyze.Options{}), analyze.New(analyze.Options{}), make([]analyze.Mark, len(packets))
	add(batched, marks)
	for n := range packets {
		if mark := single.Add(&packets[n]); mark != marks[n] {
			t.Fatalf("scenario %d, frame %d: marked %q alone and %q in a batch", number, n+1, mark, marks[n])
		}
	}
	if want, got := asJSON(t, single.Result()), asJSON(t, batched.Result()); want != got {
		t.Fatalf("scenario %d: %s", number, cmp.Diff(want, got))
	}
}

func TestBatchesAgreeWithAdd(t *testing.T) {
	for i, s := range troubledScenarios() {
		point := i % len(s.Points)
		packets := decoded(s, point, 10_000)
		agreesWithAdd(t, i, packets, func(a *analyze.Analyzer, marks []analyze.Mark) { a.AddAll(packets, marks) })
		agreesWithAdd(t, i, packets, func(a *analyze.Analyzer, marks []analyze.Mark) { addShort(s.Source(point), a, marks) })
	}
}

// withOddities changes a packet now and then in a way that the simulator does not. Half-way, the ACKs take another path.
func withOddities(packets []decode.Packet, random *rand.Rand) (odd []decode.Packet) {
	for n, p := range packets {
		if p.Opcode == bth.Acknowledge && n > len(packets)/2 {
			p.TTL--
		}
		switch random.IntN(400) {
		case 0:
			p.Flags |= decode.ICRCChecked | decode.ICRCWrong
		case 1:
			p.Flags |= decode.ICRCChecked
		case 2:
			p.Flags |= decode.Shortened
		case 3:
			p.Flags |= decode.Overlay
		case 4:
			p.Flags ^= decode.AckRequest
		case 5:
			p.Length++
		case 6:
			p.TOS ^= 1 << random.IntN(8)
		case 7:
			p.Time -= random.Int64N(1000)
		}
		if odd = append(odd, p); p.Opcode == bth.Acknowledge && random.IntN(20) == 0 {
			odd = append(odd, p)
		}
	}
	return odd
}

func TestBatchesAgreeWithAddOnOddPackets(t *testing.T) {
	for i, s := range troubledScenarios() {
		packets := withOddities(decoded(s, 0, 5000), rand.New(rand.NewPCG(uint64(i), 3)))
		agreesWithAdd(t, i, packets, func(a *analyze.Analyzer, marks []analyze.Mark) { a.AddAll(packets, marks) })
	}
}

func thousandWriters() []decode.Packet {
	return decoded(scenario.Scenario{
		Hops: scenario.Path(2), Points: []scenario.Point{{Snap: 128}},
		Flows: []scenario.Flow{{Connections: 1000, MTU: 4096, Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 1 << 16, Messages: 12}}},
	}, 0, 200_000)
}

func BenchmarkAdd(b *testing.B) {
	packets := thousandWriters()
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

// BenchmarkLookahead times only what is left for the analysis's own core.
func BenchmarkLookahead(b *testing.B) {
	packets, batch := thousandWriters(), &brief.Batch{}
	for _, name := range []string{"alone", "helped"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				a := analyze.New(analyze.Options{})
				help := analyze.Lookahead(a)
				for some := range slices.Chunk(packets, 4096) {
					b.StopTimer()
					if batch.Wrap(some); name == "helped" {
						help(batch)
					}
					b.StartTimer()
					a.AddBatch(batch, nil)
				}
			}
		})
	}
}
