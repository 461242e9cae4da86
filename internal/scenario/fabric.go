package scenario

import (
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
)

// Fabric is a scenario whose points are tiers of parallel switches, as the leaves and spines of a cluster are.
// A host hangs off one switch of the tier nearest to it. In the tiers between, each direction of a
// connection takes the switch that its source port hashes to, and so do its CNPs.
type Fabric struct {
	Scenario
	// Tiers has the switches of each of the scenario's points, whose own capture faults are ignored.
	Tiers [][]Switch
}

// Switch is one place in a tier, where frames are captured.
type Switch struct {
	Name   string
	Offset time.Duration // of its clock, in a capture of its own
	// Forward and Reverse befall the packets that have just passed it, and Misses are its capture's faults.
	Forward, Reverse, Misses []Fault
}

// Edge is one direction between two switches.
type Edge struct{ From, To string }

// box is a switch in motion.
type box struct {
	leaving [2][]fault // by the side that they come from
	misses  []fault
}

type edgeKey struct {
	from     side
	step     int // of the upstream tier, on the packets' way
	up, down int
}

// branchOf returns the switch of a tier that a packet passes.
func (w *world) branchOf(p *packet, tier int) int {
	if w.switches == nil {
		return 0
	}
	hosts := [2]*host{p.from.host, p.from.peer.host}
	switch n := len(w.switches[tier]); tier {
	case 0:
		return int(hosts[p.from.side].number) % n
	case len(w.switches) - 1:
		return int(hosts[1-p.from.side].number) % n
	default:
		const scramble = 0x9e3779b1
		return int((uint32(p.srcPort())+uint32(p.from.side)<<16+uint32(tier)<<17)*scramble>>16) % n
	}
}

// switchFaults returns those of the switch that a packet has just passed.
func (l *lane) switchFaults(p *packet) []fault {
	if l.switches == nil || l.step == 0 {
		return nil
	}
	tier := l.pointAt(l.side, l.step-1).index
	return l.switches[tier][l.branchOf(p, tier)].leaving[l.side]
}

// accountEdges enters a packet that has come to the end of the path in the books of the edges that it took.
func (w *world) accountEdges(p *packet) {
	for i := 0; w.switches != nil && i < len(p.seen)-1; i++ {
		key := edgeKey{p.from.side, i, w.branchOf(p, w.pointAt(p.from.side, i).index), w.branchOf(p, w.pointAt(p.from.side, i+1).index)}
		if w.edges[key] == nil {
			w.edges[key] = &laneBook{truth: &LaneTruth{}}
		}
		w.edges[key].enter(p, i)
	}
}

// Switches lists them all, tier by tier.
func (f Fabric) Switches() []Switch { return slices.Concat(f.Tiers...) }

// Play runs the fabric to its end, and returns the truth of each edge that a packet crossed. It hands each frame
// to emit with the index of its switch in [Fabric.Switches], in true order and with no switch's offset.
func (f Fabric) Play(emit func(at int, r *capture.Record) error) (map[Edge]LaneTruth, error) {
	w := newWorld(f.Scenario)
	w.edges = map[edgeKey]*laneBook{}
	for _, tier := range f.Tiers {
		var boxes []box
		for _, s := range tier {
			boxes = append(boxes, box{[2][]fault{newFaults(s.Forward), newFaults(s.Reverse)}, newFaults(s.Misses)})
		}
		w.switches = append(w.switches, boxes)
	}
	_, err := w.play(func(tier int, r *capture.Record) error {
		at := int(r.Interface)
		for _, before := range f.Tiers[:tier] {
			at += len(before)
		}
		r.Interface = 0
		return emit(at, r)
	})
	truth := map[Edge]LaneTruth{}
	for key, book := range w.edges {
		up, down := w.pointAt(key.from, key.step).index, w.pointAt(key.from, key.step+1).index
		if book.close(); book.truth.Matched > 0 {
			truth[Edge{f.Tiers[up][key.up].Name, f.Tiers[down][key.down].Name}] = *book.truth
		}
	}
	return truth, err
}

// SwitchSource returns the capture of one of [Fabric.Switches], on its own clock.
func (f Fabric) SwitchSource(name string, which int) capture.Source {
	offset := int64(f.Switches()[which].Offset)
	return f.source(name, func(at int, r *capture.Record) bool {
		r.Time += offset
		return at == which
	})
}

// CollectorSource returns what a collector gets if every switch mirrors to it.
func (f Fabric) CollectorSource(name string) capture.Source {
	var collector Collector
	return f.source(name, func(at int, r *capture.Record) bool {
		collector.Wrap(at, r)
		return true
	})
}

// source plays the fabric as it is read. keep may change a frame.
func (f Fabric) source(name string, keep func(at int, r *capture.Record) bool) capture.Source {
	return NewSource(name, capture.Interface{}, func(yield func(*capture.Record) bool) {
		_, _ = f.Play(func(at int, r *capture.Record) error { // it fails only when the reader stops
			if keep(at, r) && !yield(r) {
				return io.EOF
			}
			return nil
		})
	})
}

// Collector wraps frames in ERSPAN type II. Switch number n, from 0, sends from 10.255.0.(n+1) in session n+1.
type Collector struct {
	sent  [256]uint32
	frame []byte
}

// Wrap replaces a record's data, which is then valid until the next call.
func (c *Collector) Wrap(at int, r *capture.Record) {
	const greSize, erspanSize, protocolGRE, hasSequence, typeERSPAN, version = 8, 8, 47, 0x1000, 0x88be, 0x1000
	const collector = 254
	c.sent[at]++
	words := [ipv4Size / 2]uint16{
		0x4500, uint16(ipv4Size + greSize + erspanSize + r.Length), 0, dontFragment, initialTTL<<8 | protocolGRE, 0,
		0x0aff, uint16(at + 1), 0x0aff, collector,
	}
	b := append(c.frame[:0], 2, 0, 0, 0xff, 0, collector, 2, 0, 0, 0xff, 0, 1)
	b = append16(appendIPv4Header(append16(b, etherTypeIPv4), words), hasSequence, typeERSPAN)
	b = append16(binary.BigEndian.AppendUint32(b, c.sent[at]), version, uint16(at+1), 0, 0)
	c.frame = append(b, r.Data...)
	r.Data, r.Length = c.frame, r.Length+uint32(len(b))
}
