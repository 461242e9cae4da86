package analyze_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

func decoded(s scenario.Scenario, point int) (packets []decode.Packet) {
	source, decoder := s.Source(point), decode.NewDecoder(decode.Options{})
	defer source.Close()
	for record, err := source.Next(); err == nil; record, err = source.Next() {
		var p decode.Packet
		decoder.Decode(record, &p)
		packets = append(packets, p)
	}
	return packets
}

// among puts traffic of other hosts between the packets: with gaps that are acknowledged, mirror copies, and one long burst.
func among(d dice, own []decode.Packet) (all []decode.Packet) {
	stranger := decode.Packet{Kind: decode.RoCE, Flags: decode.HasAETH, Opcode: bth.WriteOnly, Size: 100, DestQP: 7, TTL: 64}
	stranger.Src[0], stranger.Dst[0] = 0xfc, 0xfb
	burstAt := d.IntN(len(own))
	for i, p := range own {
		all = append(all, p)
		stranger.Time, stranger.Frame = p.Time, p.Frame
		n := d.IntN(3)
		if i == burstAt {
			n = 20_000
		}
		for range n {
			stranger.PSN, stranger.IPID = stranger.PSN.Add(1+d.IntN(2)), stranger.IPID+1
			ack := stranger
			ack.Src, ack.Dst, ack.Opcode = stranger.Dst, stranger.Src, bth.Acknowledge
			all = append(all, stranger, stranger, ack)
		}
	}
	return all
}

// outcome is what an analysis says of the hosts in a simulation.
func outcome(packets []decode.Packet) (events []analyze.Event, traffic map[string]analyze.Traffic) {
	a := analyze.New(analyze.Options{Rows: 100_000})
	for i := range packets {
		a.Add(&packets[i])
	}
	isStranger := func(r analyze.Route) bool { return r.Src.Is6() && r.Src.As16()[0] != 0xfd }
	r, traffic := a.Result(), map[string]analyze.Traffic{}
	for _, f := range r.Flows {
		if !isStranger(f.Route) {
			traffic[f.Name()] = f.Traffic
		}
	}
	return slices.DeleteFunc(r.Events, func(e analyze.Event) bool { return isStranger(e.Route) }), traffic
}

func TestOtherHostsChangeNothing(t *testing.T) {
	for i, p := range properties() {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed; seed < *firstSeed+max(*seeds/10, 1); seed++ {
				d := dice{rand.New(rand.NewPCG(seed, uint64(i)))}
				s := d.traffic(seed)
				p.trouble(d, &s)
				own := decoded(s, d.IntN(len(s.Points)))
				if len(own) == 0 {
					continue
				}
				events, traffic := outcome(own)
				mixedEvents, mixedTraffic := outcome(among(d, own))
				if diff := cmp.Diff(asJSON(t, []any{events, traffic}), asJSON(t, []any{mixedEvents, mixedTraffic})); diff != "" || len(traffic) == 0 {
					t.Errorf("seed %d, %d flows: %s", seed, len(traffic), diff)
				}
			}
		})
	}
}
