package analyze

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// A BTH names only the destination queue pair. Without CM messages, the two
// halves of a connection are matched by a response whose PSN falls among the
// requests of exactly one half going the other way.

type pairedBy uint8

const (
	unpaired pairedBy = iota
	byPSN
	byCM
)

const (
	// pairWindow is how far a response may trail the newest request, and pairSlack
	// how far it may lead it where the capture missed or delayed requests.
	pairWindow = 8192
	pairSlack  = 64
	// bucketBits makes the index's buckets 4,096 PSNs wide.
	bucketBits = 12
	// maxCandidates is the most halves that one attempt weighs. More are ambiguous.
	maxCandidates = 2048
	// A half that cannot be paired tries at each of its first eagerAttempts responses, then ever more rarely.
	eagerAttempts = 64
	// maxGuesses bounds the pairs that are remembered as open to correction.
	maxGuesses = 4096
)

// pairing indexes the unpaired halves by the PSNs of their first and newest requests.
type pairing struct {
	index map[bucketKey][]*half
	// guesses holds responders that were paired although their source port
	// differs, in case a requester with the same port turns up.
	guesses map[portKey]*half
	strays  map[strayKey]*half
}

type bucketKey struct {
	flow   *flow
	bucket uint16
}

type portKey struct {
	flow *flow
	port uint16
}

func newPairing() pairing {
	return pairing{map[bucketKey][]*half{}, map[portKey]*half{}, map[strayKey]*half{}}
}

func bucketOf(psn bth.PSN) uint16 { return uint16(psn >> bucketBits) }

// offer makes a half that has sent its first request a candidate.
func (a *Analyzer) offer(h *half) {
	if h.peer != nil {
		return
	}
	key := portKey{h.flow.reverse, h.port}
	if r := a.pairing.guesses[key]; r != nil && r.pairedBy == byPSN && !r.retired && r.frames < eagerAttempts &&
		uint(h.requests.first.Sub(r.newestResponse())) < pairWindow {
		wrong := r.peer
		wrong.peer, wrong.pairedBy, wrong.requests.acknowledged = nil, unpaired, false
		a.pairing.insert(wrong)
		delete(a.pairing.guesses, key)
		a.link(h, r, byPSN)
		return
	}
	a.pairing.insert(h)
}

func (h *half) newestResponse() bth.PSN {
	if h.responses != nil {
		return h.responses.next.Add(-1)
	}
	return h.lastPSN
}

func (x *pairing) insert(h *half) {
	if h.requests.started {
		h.indexed, h.anchors = true, [2]uint16{bucketOf(h.requests.first), bucketOf(h.requests.first)}
		x.add(h, h.anchors[0])
		x.move(h)
	}
}

// move keeps a half's second anchor at its newest request.
func (x *pairing) move(h *half) {
	if bucket := bucketOf(h.requests.next); bucket != h.anchors[1] {
		x.dropSecondAnchor(h)
		if h.anchors[1] = bucket; bucket != h.anchors[0] {
			x.add(h, bucket)
		}
	}
}

func (x *pairing) dropSecondAnchor(h *half) {
	if h.anchors[1] != h.anchors[0] {
		x.remove(h, h.anchors[1])
	}
}

// add leaves a half out of a bucket that is already too crowded to decide anything.
func (x *pairing) add(h *half, bucket uint16) {
	if key := (bucketKey{h.flow, bucket}); len(x.index[key]) <= maxCandidates {
		x.index[key] = append(x.index[key], h)
	}
}

func (x *pairing) remove(h *half, bucket uint16) {
	key := bucketKey{h.flow, bucket}
	list := x.index[key]
	if i := slices.Index(list, h); i >= 0 && len(list) == 1 {
		delete(x.index, key)
	} else if i >= 0 {
		x.index[key] = slices.Delete(list, i, i+1)
	}
}

// forget takes a half out of the index.
func (x *pairing) forget(h *half) {
	if h.indexed {
		x.dropSecondAnchor(h)
		x.remove(h, h.anchors[0])
		h.indexed = false
	}
	if key := (portKey{h.flow, h.port}); x.guesses[key] == h {
		delete(x.guesses, key)
	}
}

// fit ranks how well a response suits a requester.
type fit int

const (
	noFit fit = iota
	// nearFit is close to its requests, though this point never saw that one.
	nearFit
	exactFit
	// An equal UDP source port outranks the rest: most stacks use one port both ways.
	portFit = exactFit
)

func fitOf(requester *half, p *decode.Packet) fit {
	s := &requester.requests
	ahead, behind := p.PSN.Sub(s.next), s.first.Sub(p.PSN)
	young := requester.frames < farJump
	window := pairWindow
	if traits[p.Opcode].is(readData) && requester.reads != nil {
		window = farJump
	}
	if ahead > pairSlack || -ahead > window && (!young || behind > pairWindow || behind <= 0) {
		return noFit
	}
	f := exactFit
	if ahead >= 0 || young && behind > 0 || traits[p.Opcode].is(readData) && requester.reads == nil {
		f = nearFit
	}
	if p.SrcPort == requester.port && p.SrcPort != 0 {
		f += portFit
	}
	return f
}

// pair tries to find the requester that a response answers.
func (a *Analyzer) pair(responder *half, p *decode.Packet) {
	responder.attempts++
	isNAK := p.Opcode.Operation() == bth.Acknowledge && !p.Syndrome.IsACK()
	if n := responder.attempts; n > eagerAttempts && n%eagerAttempts != 0 && !isNAK || !responder.flow.reverse.reliable {
		return
	}
	var best, rival *half
	bestFit, weighed, near := noFit, 0, 0
	for offset := -pairWindow / 2; offset <= pairWindow; offset += 1 << bucketBits {
		list := a.pairing.index[bucketKey{responder.flow.reverse, bucketOf(p.PSN.Add(offset))}]
		if weighed += len(list); weighed > maxCandidates {
			return
		}
		for _, c := range list {
			switch f := fitOf(c, p); {
			case f == noFit || c == best || c == responder:
			case f > bestFit:
				near += int(one(bestFit == nearFit && best.requests.first.After(p.PSN)))
				best, rival, bestFit = c, nil, f
			case f == bestFit:
				rival = c
			case f == nearFit && c.requests.first.After(p.PSN):
				near++
			}
		}
	}
	// With no port to go by, a requester first seen just past this PSN may be the true one.
	unsure := bestFit == nearFit && !isNAK || bestFit == exactFit && near > 0
	if best == nil || rival != nil || unsure {
		return
	}
	a.link(best, responder, byPSN)
	if bestFit <= exactFit && responder.port != 0 && len(a.pairing.guesses) < maxGuesses {
		a.pairing.guesses[portKey{responder.flow, responder.port}] = responder
	}
}

// link makes two halves one connection.
func (a *Analyzer) link(x, y *half, by pairedBy) {
	a.pairing.forget(x)
	a.pairing.forget(y)
	x.peer, y.peer, x.pairedBy, y.pairedBy = y, x, by, by
	floor, exact := max(x.mtuFloor, y.mtuFloor), x.pathMTU != 0 || y.pathMTU != 0
	for _, h := range x.ends() {
		a.setMTU(h, floor, exact)
		// The first answer to a request timed before now may have passed unrecognised.
		h.peer.timing = h.peer.timing && h.attempts <= 1
		if h.trouble != nil && h.trouble.stray.frame != 0 && h.peer.requests.started {
			a.addNAK(h.peer, a.takeStrayNAK(h))
		}
	}
}
