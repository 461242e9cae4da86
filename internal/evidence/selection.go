package evidence

import (
	"cmp"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// bridge is how far apart two key frames may lie and still keep all that is between them.
const bridge = 256

// selection is a set of kept frames.
type selection map[place]bool

// margins are how many frames to take before and after each key frame.
type margins struct{ before, after int }

func (p place) frame() *frame { return &p.frames[p.index] }

// around selects the frames near the keys.
func (e *exhibits) around(keys []key, m margins) selection {
	chosen := selection{}
	for _, k := range keys {
		at := e.places[k.Spot]
		last := at.index + m.after
		for _, other := range keys {
			if next := e.places[other.Spot]; next.strand == at.strand && next.index-at.index <= bridge {
				last = max(last, next.index)
			}
		}
		for i := max(at.index-m.before, 0); i <= min(last, len(at.frames)-1); i++ {
			chosen[place{at.strand, i}] = true
		}
	}
	return chosen
}

// byPoint lists each point's frames in the order that they were read.
func (chosen selection) byPoint(points int) [][]*frame {
	frames := make([][]*frame, points)
	for at := range chosen {
		frames[at.point] = append(frames[at.point], at.frame())
	}
	for _, list := range frames {
		slices.SortFunc(list, func(a, b *frame) int { return cmp.Compare(a.order, b.order) })
	}
	return frames
}

// identity is what the path leaves alone in a packet.
type identity struct {
	half     half
	psn      bth.PSN
	msn      uint32
	ipID     uint16
	opcode   bth.Opcode
	syndrome bth.Syndrome
}

// identityOf fails for frames that repeat too often to be told apart.
func identityOf(p *decode.Packet) (identity, bool) {
	return identity{halfOf(p), p.PSN, p.MSN, p.IPID, p.Opcode, p.Syndrome}, p.Kind == decode.RoCE && p.Opcode != bth.CNP
}

// twins finds the copies of a packet at every point.
type twins map[identity][]place

func (e *exhibits) twins() twins {
	found := twins{}
	for _, strands := range e.strands {
		for _, s := range strands {
			for i := range s.frames {
				if id, ok := identityOf(&s.frames[i].packet); ok {
					found[id] = append(found[id], place{s, i})
				}
			}
		}
	}
	return found
}

// complete grows a selection until every point holds the same transmissions,
// with no gap in either direction. Otherwise a packet that was left out
// downstream would look lost. It fails if that takes frames that were not kept.
func (t twins) complete(chosen selection) bool {
	done := map[identity]bool{}
	for size := 0; size < len(chosen); {
		size = len(chosen)
		for _, at := range slices.Collect(maps.Keys(chosen)) {
			f := at.frame()
			if f.opens || f.closes {
				return false
			}
			if id, ok := identityOf(&f.packet); ok && !done[id] {
				done[id] = true
				for _, twin := range t[id] {
					chosen[twin] = true
				}
			}
		}
		chosen.fillDirections()
	}
	return true
}

// fillDirections adds the frames that lie between two near ones of the same direction.
func (chosen selection) fillDirections() {
	type lane struct {
		*strand
		src decode.Addr
	}
	lanes := map[lane][]int{}
	for at := range chosen {
		l := lane{at.strand, at.frame().packet.Src}
		lanes[l] = append(lanes[l], at.index)
	}
	for l, indices := range lanes {
		slices.Sort(indices)
		for i, from := range indices[:len(indices)-1] {
			for between, to := from+1, indices[i+1]; between < to && to-from <= bridge; between++ {
				if l.frames[between].packet.Src == l.src {
					chosen[place{l.strand, between}] = true
				}
			}
		}
	}
}
