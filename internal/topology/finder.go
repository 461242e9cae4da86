package topology

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

const (
	// maxSamples keeps all of a small capture, and about one packet in 1,000 of five million.
	maxSamples = 1 << 13
	// The sample is first looked at after firstLook frames, and then each time that they have grown eightfold.
	firstLook, lookGrowth = 1 << 13, 8
)

// ErrSeveral ends a reading that took several points for one.
var ErrSeveral = errors.New("the capture holds several points")

// Finder samples a capture's frames to find its points.
type Finder struct {
	choice           Choice
	samples          []sample
	threshold        uint64 // packets that draw less are sampled
	frames, nextLook uint64
}

// sample is one sighting of a transmission.
type sample struct {
	half, key, draw uint64
	route, pair     uint64 // its two hosts, in order and in either
	time            int64
	place
	ipID, marking uint16
	answer        bool // it has an MSN, which sets it apart from other runs and laps of the PSN
}

// NewFinder returns a finder that has seen nothing.
func NewFinder(choice Choice) *Finder {
	f := &Finder{choice: choice, threshold: math.MaxUint64, nextLook: firstLook}
	if choice.One {
		f.threshold = 0
	}
	return f
}

// Add takes the next frames. Most cost one multiplication.
func (f *Finder) Add(packets []decode.Packet) {
	f.frames += uint64(len(packets))
	for i := range packets {
		p := &packets[i]
		if draw := (uint64(p.PSN) + uint64(p.DestQP)<<24 + 1) * salt0; draw < f.threshold && p.Kind == decode.RoCE && p.Opcode != bth.CNP {
			f.sample(p, draw)
		}
	}
}

func (f *Finder) sample(p *decode.Packet, draw uint64) {
	half, route := HalfID(&p.Src, &p.Dst, p.DestQP), HalfID(&p.Src, &p.Dst, 0)
	if len(f.samples) == maxSamples/lookGrowth {
		f.samples = slices.Grow(f.samples, maxSamples-len(f.samples)) // at once, which leaves no garbage
	}
	f.samples = append(f.samples, sample{
		half: half, key: Identity(half, p, true), draw: draw, route: route, pair: route ^ HalfID(&p.Dst, &p.Src, 0),
		time: p.Time, place: placeOf(p), ipID: p.IPID, marking: markingOf(p), answer: p.Has(decode.HasAETH),
	})
	for len(f.samples) >= maxSamples {
		f.threshold /= 2
		f.samples = slices.DeleteFunc(f.samples, func(s sample) bool { return s.draw >= f.threshold })
	}
}

// Watch is Add, and returns [ErrSeveral] soon after the frames have shown several points.
func (f *Finder) Watch(packets []decode.Packet) error {
	if f.Add(packets); f.frames < f.nextLook {
		return nil
	}
	if f.nextLook *= lookGrowth; len(f.Layout(nil, nil).Points) > 1 {
		return ErrSeveral
	}
	return nil
}

func (f *Finder) pointers() []*sample {
	all := make([]*sample, len(f.samples))
	for i := range all {
		all[i] = &f.samples[i]
	}
	return all
}

// hasCopies sorts the samples, and reports whether any transmission was sampled at two places.
func (f *Finder) hasCopies() bool {
	slices.SortFunc(f.samples, func(a, b sample) int {
		if a.half != b.half {
			return cmp.Compare(a.half, b.half)
		}
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.time, b.time))
	})
	for i := 1; i < len(f.samples); i++ {
		if a, b := &f.samples[i-1], &f.samples[i]; a.key == b.key && a.place != b.place {
			return true
		}
	}
	return false
}
