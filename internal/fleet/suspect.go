package fleet

import (
	"cmp"
	"math"
	"slices"
)

const (
	// maxSuspects is as many sick hosts as are told apart. More than that is a sick fabric.
	maxSuspects = 16
	// suspectRatio is how many times the rest's fault rate a suspect's must be.
	suspectRatio = 10
	// falseAlarm is the accepted chance of naming any host at all when faults strike evenly.
	falseAlarm = 0.05
	// oneDevice is the share of a host's faults that narrows the blame to one of its devices.
	oneDevice = 0.9
	// unansweredTries is what an unanswered request weighs: a NIC sends it once, and again up to seven times.
	unansweredTries = 8
	// A pair is as bad as a suspect's if its fault rate is a third of theirs or more.
	asBadWithin = 3
)

// The doubts.
const (
	doubtIncast  = "it is an incast target, and loss on the way in is what congestion would cause"
	doubtNoRest  = "no traffic was seen that avoids it, so the other hosts may be no better"
	doubtTooFew  = "there are too few faults, or too little other traffic, to rule out chance"
	doubtOnePair = "nearly all the faults lie on one pair, which cannot tell its two ends apart"
)

// load is faults among frames.
type load struct{ faults, frames float64 }

func (l load) plus(o load) load  { return load{l.faults + o.faults, l.frames + o.frames} }
func (l load) minus(o load) load { return load{l.faults - o.faults, l.frames - o.frames} }
func (l load) rate() float64     { return l.faults / max(l.frames, 1) }

func loadOf(c Counts) load {
	return load{float64(c.Faults() + (unansweredTries-1)*c.Unanswered), float64(c.Frames)}
}

// chance bounds the probability that l would draw so many of the faults if they
// fell on it and on rest alike, frame for frame (Chernoff's bound on a binomial tail).
func (l load) chance(rest load) float64 {
	all := l.plus(rest)
	if l.rate() <= rest.rate() || rest.frames < 1 {
		return 1
	}
	exponent := l.faults * math.Log(l.rate()/all.rate())
	if rest.faults > 0 {
		exponent += rest.faults * math.Log(rest.rate()/all.rate())
	}
	return math.Exp(-exponent)
}

// dealings is a host's traffic with the peers that are not themselves suspects.
type dealings struct {
	// all is everything; charged leaves out what an incast would explain; worst is the charged part of the worst peer.
	all, charged, worst load
	badPeers            int
}

func (h *host) dealings(suspects []*host) dealings {
	var d dealings
	for peer, both := range h.byPeer(suspects...) {
		var all, charged load
		for _, p := range both {
			all = all.plus(loadOf(p.Counts))
			charged = charged.plus(h.charge(p))
		}
		d.all, d.charged = d.all.plus(all), d.charged.plus(charged)
		if all.faults > 0 && peer != h {
			d.badPeers++
		}
		if charged.faults > d.worst.faults {
			d.worst = charged
		}
	}
	return d
}

// charge is the part of a pair's faults that may be held against h. A full
// queue in front of an incast target drops its data and the ACKs for it, but corrupts nothing.
func (h *host) charge(p *pair) load {
	c := p.Counts
	for _, f := range p.flows {
		if v := f.views[0]; p.to == h && v.dst.incast {
			c.Losses, c.Timeouts = c.Losses-f.Losses, c.Timeouts-f.Timeouts
		} else if p.from == h && v.src.incast {
			c.Timeouts -= f.Timeouts
		}
	}
	return loadOf(c)
}

// doubt says why the faults cannot be put down to a host; "" if they can. The
// case must hold without its worst peer, so that one bad pair never names a host.
func (d dealings) doubt(rest load, hosts int) string {
	stands := func(l load) bool {
		return l.rate() >= suspectRatio*rest.rate() && l.chance(rest)*float64(hosts) <= falseAlarm
	}
	switch {
	case stands(d.charged.minus(d.worst)):
		return ""
	case d.charged.faults < d.all.faults/2:
		return doubtIncast
	case rest.frames < 1:
		return doubtNoRest
	case stands(d.charged) && d.worst.faults >= oneDevice*d.charged.faults:
		return doubtOnePair
	}
	return doubtTooFew
}

// findSuspects looks for the few hosts whose traffic holds the faults, while
// the traffic that avoids them is clean. It sets aside the likeliest host,
// then the next, and keeps the longest such list in which the case against each holds.
func (m *merger) findSuspects() {
	m.Suspects = []Suspect{}
	var lineup, named []*host
	rest := loadOf(m.Totals)
	for len(lineup) < maxSuspects && 2*(len(lineup)+1) <= len(m.hosts) {
		h, d := m.likeliest(lineup, rest)
		if h == nil {
			break
		}
		lineup, rest = append(lineup, h), rest.minus(d.all)
		if !slices.ContainsFunc(lineup, func(h *host) bool {
			d := h.dealings(lineup)
			return d.doubt(rest, len(m.hosts)) != "" || m.coincidence(h, d, lineup) > falseAlarm
		}) {
			named = lineup
		}
	}
	for _, h := range named {
		m.Suspects = append(m.Suspects, m.describe(h, named, ""))
	}
	if len(named) == 0 {
		m.noteCommonHost()
	}
	m.suspects = named
}

// coincidence bounds the probability that some host would be in as many bad pairs
// as h, if pairs went bad at random as often as they do among the rest. A bad
// uplink spoils whole pairs all over the fabric, and a few will share a host.
func (m *merger) coincidence(h *host, d dealings, suspects []*host) float64 {
	threshold := d.charged.minus(d.worst).rate() / asBadWithin
	var own, rest load // bad pairs among pairs
	for _, one := range m.hosts {
		tally := &rest
		if one == h {
			tally = &own
		} else if slices.Contains(suspects, one) {
			continue
		}
		for _, both := range one.byPeer(suspects...) {
			var l load
			for _, p := range both {
				l = l.plus(loadOf(p.Counts))
			}
			if tally.frames++; l.rate() >= threshold {
				tally.faults++
			}
		}
	}
	chance := float64(len(m.hosts))
	for k := 0.0; k < own.faults; k++ {
		chance *= rest.rate() * (own.frames - k) / (k + 1)
	}
	return chance
}

// likeliest returns the host, of those with two bad peers or more, whose faults most exceed its share.
func (m *merger) likeliest(lineup []*host, rest load) (best *host, its dealings) {
	most := 0.0
	for _, h := range m.hosts {
		if h.BadPeers < 2 || slices.Contains(lineup, h) {
			continue
		}
		d := h.dealings(lineup)
		others := d.charged.minus(d.worst)
		if excess := others.faults - others.frames*rest.minus(d.all).rate(); d.badPeers >= 2 && excess > most {
			best, its, most = h, d, excess
		}
	}
	return best, its
}

// noteCommonHost records a host that is in every bad pair, though the case against it fails.
func (m *merger) noteCommonHost() {
	for _, h := range m.hosts {
		if d := h.dealings(nil); d.badPeers >= 2 && d.all.faults == loadOf(m.Totals).faults {
			doubt := cmp.Or(d.doubt(loadOf(m.Totals).minus(d.all), len(m.hosts)), doubtTooFew)
			m.Suspects = append(m.Suspects, m.describe(h, []*host{h}, doubt))
		}
	}
}

func (m *merger) describe(h *host, suspects []*host, doubt string) Suspect {
	s := Suspect{Host: h.Name, Doubt: doubt, Device: h.faultyDevice(), Peers: h.Peers, Sent: h.Sent, Received: h.Received}
	var points []*point
	for _, p := range m.pairs {
		if !slices.Contains(suspects, p.from) && !slices.Contains(suspects, p.to) {
			s.Rest.add(p.Counts)
		} else if p.Faults() > 0 && (p.from == h) != (p.to == h) {
			s.BadPeers = append(s.BadPeers, p.other(h).Name)
			points = append(points, p.witnesses()...)
		}
	}
	s.BadPeers, s.Reports = sortedNames(s.BadPeers), filesOf(points)
	return s
}

func (h *host) faultyDevice() string {
	faults, total := map[string]uint64{}, uint64(0)
	for _, p := range h.pairs {
		for _, f := range p.flows {
			own := f.views[0].src
			if p.to == h {
				own = f.views[0].dst
			}
			total += f.Faults()
			if own.owner != nil {
				faults[own.owner.Device] += f.Faults()
			}
		}
	}
	for device, n := range faults {
		if float64(n) >= oneDevice*float64(total) {
			return device
		}
	}
	return ""
}
