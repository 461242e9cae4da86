package topology

import (
	"iter"
	"maps"
	"slices"
)

// part is the samples that have one value of a trait.
type part struct {
	value
	samples       []*sample
	start, end    int64
	routes, pairs map[uint64]bool
	macs, links   map[uint64]bool
	places        map[place]bool
	// common is what it has in common with each part that holds one of its identities.
	common map[*part]*overlap
}

// overlap counts identities from one part's side, in the halves that both parts hold.
type overlap struct {
	held, answers         int // this part's
	shared, sharedAnswers int
	once                  int   // shared, and seen just once at each
	numbered              int   // shared, with an IP ID that the sender varies
	sameTime              int   // shared, with equal stamps
	start, end            int64 // of the shared ones, on this part's clock
}

// partsOf wants samples sorted by half and identity, and keeps them so.
func partsOf(samples []*sample, t Trait) []*part {
	byValue := map[value]*part{}
	for _, s := range samples {
		p := byValue[s.value(t)]
		if p == nil {
			p = &part{
				value: s.value(t), start: s.time, end: s.time, routes: map[uint64]bool{}, pairs: map[uint64]bool{}, macs: map[uint64]bool{}, links: map[uint64]bool{},
				places: map[place]bool{}, common: map[*part]*overlap{},
			}
			byValue[p.value] = p
		}
		p.samples, p.start, p.end = append(p.samples, s), min(p.start, s.time), max(p.end, s.time)
		p.routes[s.route], p.macs[number(s.src)], p.macs[number(s.dst)], p.places[s.place] = true, true, true, true
		link := s.value(ByMAC)
		p.links[link[0]*salt0+link[1]], p.pairs[s.pair] = true, true
	}
	parts := slices.SortedFunc(maps.Values(byValue), func(a, b *part) int { return slices.Compare(a.value[:], b.value[:]) })
	if len(parts) > 1 {
		countShared(samples, func(s *sample) *part { return byValue[s.value(t)] })
	}
	return parts
}

// runs yields the stretches of samples that are equal in of.
func runs(samples []*sample, of func(*sample) uint64) iter.Seq[[]*sample] {
	return func(yield func([]*sample) bool) {
		for start, i := 0, 1; i <= len(samples); i++ {
			if i < len(samples) && of(samples[i]) == of(samples[start]) {
				continue
			}
			if !yield(samples[start:i]) {
				return
			}
			start = i
		}
	}
}

func halfOf(s *sample) uint64 { return s.half }
func keyOf(s *sample) uint64  { return s.key }

// sightings is one identity in one part.
type sightings struct {
	*sample
	in    *part
	count int
}

func sightingsOf(copies []*sample, partOf func(*sample) *part) (all []sightings) {
	for _, s := range copies {
		in := partOf(s)
		if i := slices.IndexFunc(all, func(x sightings) bool { return x.in == in }); i >= 0 {
			all[i].count++
		} else if len(all) < MaxPoints {
			all = append(all, sightings{s, in, 1})
		}
	}
	return all
}

func countShared(samples []*sample, partOf func(*sample) *part) {
	var halves []map[*part]overlap
	for half := range runs(samples, halfOf) {
		numbered := slices.ContainsFunc(half, func(s *sample) bool { return s.ipID != half[0].ipID })
		held := map[*part]overlap{}
		for copies := range runs(half, keyOf) {
			all := sightingsOf(copies, partOf)
			for _, x := range all {
				held[x.in] = overlap{held: held[x.in].held + 1, answers: held[x.in].answers + one(x.answer)}
				for _, y := range all {
					if x.in != y.in {
						x.in.share(x, y, numbered)
					}
				}
			}
		}
		halves = append(halves, held)
	}
	for _, held := range halves {
		for p, own := range held {
			for other, o := range p.common {
				if held[other].held > 0 {
					o.held, o.answers = o.held+own.held, o.answers+own.answers
				}
			}
		}
	}
}

func (p *part) share(x, y sightings, numbered bool) {
	// Where each file of a ring holds several points, a packet's copies may lie on both sides of a cut.
	if there := x.place; x.file != y.file {
		if there.file = y.file; there != y.place && y.in.places[there] && !p.places[y.place] {
			return
		}
	}
	o := p.common[y.in]
	if o == nil {
		o = &overlap{start: x.time, end: x.time}
		p.common[y.in] = o
	}
	o.shared, o.start, o.end = o.shared+1, min(o.start, x.time), max(o.end, x.time)
	o.sharedAnswers += one(x.answer)
	o.once += one(x.count == 1 && y.count == 1)
	o.numbered += one(numbered)
	o.sameTime += one(x.time == y.time)
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (p *part) concurrent(q *part) bool { return p.start < q.end && q.start < p.end }

// sideBySide reports whether some third part saw the packets of both at the same time, whatever their own clocks say.
func (p *part) sideBySide(q *part) bool {
	for third := range p.common {
		if a, b := third.common[p], third.common[q]; a != nil && b != nil && 2*(min(a.end, b.end)-max(a.start, b.start)) > min(a.end-a.start, b.end-b.start) {
			return true
		}
	}
	return false
}

// sameTraffic reports whether two parts hold the same transmissions. Equal identities alone do not
// show it: a resend over IPv6 has that of the first copy, and may lie in the next file or take
// another link. lapped says that the capture is long enough for a PSN to have come round again.
func (p *part) sameTraffic(q *part, t Trait, lapped bool) bool {
	const (
		least      = 2
		leastPlain = 4  // where nothing but the share sets them apart from resends
		strayShare = 16 // flooding repeats fewer than one packet in this many
	)
	mine, theirs := p.common[q], q.common[p]
	if mine == nil || theirs == nil || t == ByFile && mine.sameTime == mine.shared { // one file is a copy or a slice of the other
		return false
	}
	inTurn := t == ByFile && !p.concurrent(q)
	switch {
	case inTurn && lapped && mine.sharedAnswers == 0:
		return false
	case mine.numbered >= least && (t <= BySession || mine.numbered*strayShare >= min(mine.held, theirs.held)):
		return true
	case mine.sharedAnswers >= least && 2*mine.sharedAnswers > min(mine.answers, theirs.answers) && 2*mine.shared > min(mine.held, theirs.held):
		return true
	}
	return !inTurn && mine.once >= leastPlain && 2*mine.once > max(mine.held, theirs.held)
}

func meet(a, b map[uint64]bool) bool {
	for key := range a {
		if b[key] {
			return true
		}
	}
	return false
}
