package analyze

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// A BTH names only the destination queue pair. Without CM messages, the two
// directions of a connection are matched by a response whose PSN falls among the
// requests of exactly one direction going the other way.

type pairedBy uint8

const (
	unpaired pairedBy = iota
	byGuess           // by PSN alone, and still being checked
	byPSN
	byCM
)

const (
	// bucketBits makes the index's buckets 4,096 PSNs wide.
	bucketBits = 12
	// maxCandidates is the most directions that one attempt weighs. More are ambiguous.
	maxCandidates = 2048
	// A direction that cannot be paired tries at each of its first eagerAttempts responses, then ever more rarely.
	eagerAttempts = 64
	// A guess is checked against this many responses.
	guessChecks = 32
	// It is dropped if this many in a row do not suit it. Fewer may be requests that the capture missed.
	maxStrikes = 3
)

// pairing indexes the unpaired directions by the PSNs of their first and newest requests.
type pairing struct {
	index map[bucketKey][]*direction
	// guesses holds responders that were paired although their source port
	// differs, in case a requester with the same port turns up.
	guesses   map[portKey]*direction
	unclaimed map[nakKey]*direction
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
	return pairing{map[bucketKey][]*direction{}, map[portKey]*direction{}, map[nakKey]*direction{}}
}

func bucketOf(psn bth.PSN) uint16 { return uint16(psn >> bucketBits) }

// offer makes a direction that has sent its first request a candidate.
func (a *Analyzer) offer(h *direction) {
	if h.peer != nil {
		return
	}
	key := portKey{h.flow.reverse, h.port}
	first, _ := h.seq.Requests()
	if r := a.pairing.guesses[key]; r != nil && r.pairedBy == byGuess && uint(first.Sub(r.seq.NewestResponse())) < sequence.PairWindow {
		a.unlink(r)
		a.link(h, r, byPSN, 0)
		return
	}
	a.pairing.insert(h)
}

func (x *pairing) insert(h *direction) {
	if first, _ := h.seq.Requests(); h.seq.HasRequests() {
		h.pending, h.anchors = h.pending|indexed, [2]uint16{bucketOf(first), bucketOf(first)}
		x.add(h, h.anchors[0])
		x.move(h)
	}
}

// move keeps a direction's second anchor at its newest request.
func (x *pairing) move(h *direction) {
	_, next := h.seq.Requests()
	if bucket := bucketOf(next); bucket != h.anchors[1] {
		x.dropSecondAnchor(h)
		if h.anchors[1] = bucket; bucket != h.anchors[0] {
			x.add(h, bucket)
		}
	}
}

func (x *pairing) dropSecondAnchor(h *direction) {
	if h.anchors[1] != h.anchors[0] {
		x.remove(h, h.anchors[1])
	}
}

// add leaves a direction out of a bucket that is already too crowded to decide anything.
func (x *pairing) add(h *direction, bucket uint16) {
	if key := (bucketKey{h.flow, bucket}); len(x.index[key]) <= maxCandidates {
		x.index[key] = append(x.index[key], h)
	}
}

func (x *pairing) remove(h *direction, bucket uint16) {
	key := bucketKey{h.flow, bucket}
	list := x.index[key]
	if i := slices.Index(list, h); i >= 0 && len(list) == 1 {
		delete(x.index, key)
	} else if i >= 0 {
		x.index[key] = slices.Delete(list, i, i+1)
	}
}

// forget takes a direction out of the index.
func (x *pairing) forget(h *direction) {
	if h.has(indexed) {
		x.dropSecondAnchor(h)
		x.remove(h, h.anchors[0])
		h.pending &^= indexed
	}
	if key := (portKey{h.flow, h.port}); x.guesses[key] == h {
		delete(x.guesses, key)
	}
}

// portFit is added for an equal UDP source port, which outranks the rest: most stacks use one port both ways.
const portFit = sequence.AskedFit

// fit ranks the direction as the requester of a response. It may give less than is due where that cannot reach toBeat.
// missing says that the capture may have missed the request.
func (h *direction) fit(p *decode.Packet, toBeat sequence.Fit) (fit sequence.Fit, missing bool) {
	if !h.seq.IsNear(p.PSN) {
		return sequence.NoFit, false
	}
	var port sequence.Fit
	if p.SrcPort == h.port && p.SrcPort != 0 {
		port = portFit
	}
	if port+sequence.AskedFit < toBeat {
		return port + sequence.NearFit, false
	}
	h.seq.Rest(p.Time)
	fit, missing = h.seq.Fit(p)
	return port + fit, missing && port == 0
}

// keepsGuess checks a guessed pair against another response, and undoes the guess if it fails.
func (a *Analyzer) keepsGuess(responder *direction, p *decode.Packet) bool {
	guess := responder.peer
	// The ACKs of a round of resends name the newest PSN, whatever request that was.
	if fit, _ := guess.fit(p, sequence.NoFit); !guess.seq.HasRequests() || guess.seq.HasResent() || guess.flow.queuePairs == 1 || fit >= sequence.ExactFit {
		responder.strikes = 0
	} else if traits[p.Opcode].Is(sequence.Continues) {
		return true // one missed READ is one strike, however long its data
	} else if responder.strikes++; responder.strikes >= maxStrikes {
		a.unlink(responder)
		return false
	}
	if responder.attempts > guessChecks && responder.strikes == 0 {
		a.pairing.forget(responder)
		a.pairing.forget(guess)
		responder.pairedBy, guess.pairedBy = byPSN, byPSN
		responder.seq.Guessed, guess.seq.Guessed = false, false
	}
	return true
}

// pair tries to find the requester that a response answers, or checks the one that was guessed.
func (a *Analyzer) pair(responder *direction, p *decode.Packet) {
	if responder.attempts++; responder.peer != nil && a.keepsGuess(responder, p) {
		return
	}
	isNAK := p.Opcode.Operation() == bth.Acknowledge && !p.Syndrome.IsACK()
	if n := responder.attempts; n > eagerAttempts && n%eagerAttempts != 0 && !isNAK || !responder.flow.reverse.reliable {
		return
	}
	switch best, f := a.bestRequester(responder, p); {
	case best == nil || f == sequence.NearFit && !isNAK:
	case f > portFit:
		a.link(best, responder, byPSN, 0)
	default:
		a.link(best, responder, byGuess, 0)
		responder.attempts, responder.strikes, best.attempts = 0, 0, 0
		if responder.port != 0 {
			a.pairing.guesses[portKey{responder.flow, responder.port}] = responder
		}
	}
}

// bestRequester returns the one candidate that suits a response better than all others, or nil.
func (a *Analyzer) bestRequester(responder *direction, p *decode.Packet) (best *direction, bestFit sequence.Fit) {
	rivalled, joinedLate, missed, weighed := false, false, false, 0
	for offset := -sequence.PairWindow / 2; offset <= sequence.PairWindow; offset += 1 << bucketBits {
		list := a.pairing.index[bucketKey{responder.flow.reverse, bucketOf(p.PSN.Add(offset))}]
		if weighed += len(list); weighed > maxCandidates {
			return nil, sequence.NoFit
		}
		for _, c := range list {
			if c == best || c == responder {
				continue
			}
			f, missing := c.fit(p, bestFit)
			first, _ := c.seq.Requests()
			// With no port to go by, a requester first seen just past this PSN may be the true one.
			joinedLate = joinedLate || f == sequence.NearFit && first.After(p.PSN) && responder.attempts <= maxStrikes
			// An ACK may be for a packet that the capture missed.
			missed = missed || missing
			if f > bestFit {
				best, bestFit, rivalled = c, f, false
			} else if f == bestFit {
				rivalled = true
			}
		}
	}
	if rivalled || bestFit <= portFit && joinedLate || bestFit == sequence.AskedFit && missed {
		return nil, sequence.NoFit
	}
	return best, bestFit
}

// unlink takes back a guess.
func (a *Analyzer) unlink(h *direction) {
	for _, end := range h.ends() {
		a.pairing.forget(end)
		end.peer, end.pairedBy = nil, unpaired
		end.seq.Unpair()
		a.pairing.insert(end)
	}
}

// link makes two directions one connection. pathMTU is what its CM request named, or 0.
func (a *Analyzer) link(x, y *direction, by pairedBy, pathMTU uint16) {
	a.pairing.forget(x)
	a.pairing.forget(y)
	x.peer, y.peer, x.pairedBy, y.pairedBy = y, x, by, by
	point := a.pointFor(x)
	sequence.Pair(point, &x.seq, &y.seq, pathMTU)
	for _, h := range x.ends() {
		if h.seq.Guessed = by == byGuess; h.attempts > 1 {
			h.peer.seq.DropTiming()
		}
		if h.hasUnclaimed() && h.peer.seq.HasRequests() {
			h.peer.seq.TakeNAK(point, a.takeUnclaimed(h))
		}
	}
	a.collect(x)
}
