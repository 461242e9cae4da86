package analyze

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

func TestHistoryFindsTheLatestMatch(t *testing.T) {
	for _, test := range []struct {
		name          string
		halves, oneIn int // a search follows one packet in so many
		indexes       bool
	}{
		{"many halves and rare searches", 1000, 200, false},
		{"many halves and constant searches", 1000, 1, true},
		{"one half and rare searches", 1, 5000, true},
		{"a few halves", 5, 20, true},
		{"halves so quiet that their links come round", 20_000, 1, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			type packet struct {
				half   int
				psn    bth.PSN
				opcode bth.Opcode
			}
			random, y := rand.New(rand.NewPCG(1, 2)), &history{}
			halves, next, latest := make([]half, test.halves), make([]bth.PSN, test.halves), map[packet]capture.FrameID{}
			found, missed := 0, 0
			for frame := capture.FrameID(1); frame < 10*historySize; frame++ {
				i := random.IntN(test.halves)
				halves[i].id, next[i] = uint32(i+1), next[i].Add(1)
				if random.IntN(20) == 0 {
					next[i] = next[i].Add(-random.IntN(5))
				}
				p := packet{i, next[i], bth.Opcode(random.IntN(2))}
				y.add(&halves[i]).set(&halves[i], &brief.Frame{ID: frame, PSN: p.psn, Shape: brief.Shape{Opcode: p.opcode}})
				if latest[p] = frame; random.IntN(test.oneIn) != 0 {
					continue
				}
				p.psn = p.psn.Add(-random.IntN(2 + 3*historySize/test.halves/2))
				want := latest[p]
				if frame-want >= historySize {
					want = 0
				}
				var got capture.FrameID
				if s := y.find(&halves[i], p.psn, func(s *sighting) bool { return s.opcode == p.opcode }); s != nil {
					got, found = s.frame, found+1
				} else {
					missed++
				}
				if got != want {
					t.Fatalf("after frame %d, %+v was found at frame %d, want %d", frame, p, got, want)
				}
			}
			if found == 0 || missed == 0 || test.indexes != (y.indexed > historySize) {
				t.Errorf("%d found and %d missed, with an index up to %d", found, missed, y.indexed)
			}
		})
	}
}

func TestHistoryIgnoresALinkThatHasComeRound(t *testing.T) {
	y, quiet, busy := &history{}, &half{id: 1}, &half{id: 2}
	y.add(quiet).set(quiet, &brief.Frame{PSN: 7})
	y.count += 1<<16 - 1
	y.add(busy).set(busy, &brief.Frame{PSN: 7})
	if s := y.find(quiet, 7, func(*sighting) bool { return true }); s != nil {
		t.Errorf("found %+v", s)
	}
}

func TestSteadyPacketsTouchFewCacheLines(t *testing.T) {
	if at := unsafe.Offsetof(half{}.flow); at > 2*prefetch.LineSize {
		t.Errorf("a half's common fields take %d bytes", at)
	}
	if size := unsafe.Sizeof(sighting{}); size > 48 {
		t.Errorf("a sighting takes %d bytes", size)
	}
}
