package sequence

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

func TestHistoryKeepsItsOrderAsItGrowsAndRests(t *testing.T) {
	r, d, p := rand.New(rand.NewPCG(1, 2)), New(), decode.Packet{Opcode: bth.Acknowledge, Size: 60}
	gap, most, rests := time.Microsecond, 0, 0
	for n := range 20_000 {
		if r.IntN(300) == 0 {
			gap = time.Microsecond << r.IntN(9)
		}
		room := d.history.room()
		if p.Time, p.PSN = p.Time+int64(gap), bth.PSN(n); r.IntN(1000) == 0 {
			p.Time += restTime
		}
		d.Remember(&p)
		most, rests = max(most, d.history.room()), rests+int(one(d.history.room() < room))
		for back := range d.history.len() {
			// A place is empty only until the history has filled what it grew by.
			if s := d.history.back(back); s.size != 0 && s.psn != bth.PSN(n-back) || s.size == 0 && back < d.history.len()/2 {
				t.Fatalf("after packet %d, %d back is %+v", n, back, s)
			}
		}
	}
	if most != someSightings || rests == 0 {
		t.Errorf("it held up to %d packets, and rested %d times", most, rests)
	}
}
