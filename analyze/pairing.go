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
	byGuess           // by PSN alone, and still being checked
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
	// A guess is checked against this many responses.
	guessChecks = 32
	// It is dropped if this many in a row do not suit it. Fewer may be requests that the capture missed.
	maxStrikes = 3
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
	if r := a.pairing.guesses[key]; r != nil && r.pairedBy == byGuess &&
		uint(h.requests.first.Sub(r.newestResponse())) < pairWindow {
		a.unlink(r)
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
		h.pending, h.anchors = h.pending|indexed, [2]uint16{bucketOf(h.requests.first), bucketOf(h.requests.first)}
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
	if h.has(indexed) {
		x.dropSecondAnchor(h)
		x.remove(h, h.anchors[0])
		h.pending &^= indexed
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
	// exactFit answers one of its requests, and askedFit one that asked for an answer.
	exactFit
	askedFit
	// An equal UDP source port outranks the rest: most stacks use one port both ways.
	portFit = askedFit
)

// fitOf ranks a requester for a response. It may give less than is due where that cannot reach toBeat.
func (a *Analyzer) fitOf(requester *half, p *decode.Packet, toBeat fit) fit {
	s, isReadData := &requester.requests, traits[p.Opcode].is(readData)
	low, high := requester.widen(s.next.Add(-pairWindow), s.next)
	if requester.frames < pairWindow {
		low = earlier(low, s.first.Add(-pairWindow))
	}
	if p.PSN.Sub(high) > pairSlack || p.PSN.Before(low) {
		return noFit
	}
	var f fit
	if p.SrcPort == requester.port && p.SrcPort != 0 {
		f = portFit
	}
	switch {
	case f+askedFit < toBeat:
		return f + nearFit
	case !isReadData:
		return f + a.answerFit(requester, p)
	case requester.askedFor(p):
		return f + askedFit
	}
	return f + nearFit
}

// askedFor reports whether READ data suits one of the half's READs.
func (h *half) askedFor(p *decode.Packet) bool {
	r, found := h.readAt(p.PSN)
	if p.Opcode.Operation() == bth.ReadResponseOnly && r.psn == p.PSN && r.length != unknownLength {
		return found && r.length == uint32(p.Payload)
	}
	return found && (r.psn != p.PSN || !traits[p.Opcode].is(continues))
}

// answerFit ranks a half near whose requests an ACK, NAK or atomic result falls.
func (a *Analyzer) answerFit(h *half, p *decode.Packet) fit {
	s := &h.requests
	sent := a.history.latest(h, p.PSN, request)
	if sent == nil || !p.Syndrome.IsACK() {
		if p.PSN.Before(s.next) && (h.frames >= pairWindow || !p.PSN.Before(s.first)) {
			return exactFit
		}
		return nearFit
	}
	message := traits[sent.opcode].message
	switch {
	case (message == atomicMessage) != (p.Opcode.Operation() == bth.AtomicAcknowledge), message == readMessage:
		return nearFit
	case sent.has(askedForACK) || message == atomicMessage:
		return askedFit
	}
	return exactFit
}

// keepsGuess checks a guessed pair against another response, and undoes the guess if it fails.
func (a *Analyzer) keepsGuess(responder *half, p *decode.Packet) bool {
	guess := responder.peer
	// The ACKs of a round of resends name the newest PSN, whatever request that was.
	resending := guess.requests.doubts != nil && guess.requests.doubts.round > 0
	if !guess.requests.started || resending || guess.flow.queuePairs == 1 || a.fitOf(guess, p, noFit) >= exactFit {
		responder.strikes = 0
	} else if traits[p.Opcode].is(continues) {
		return true // one missed READ is one strike, however long its data
	} else if responder.strikes++; responder.strikes >= maxStrikes {
		a.unlink(responder)
		return false
	}
	if responder.attempts > guessChecks && responder.strikes == 0 {
		a.pairing.forget(responder)
		a.pairing.forget(guess)
		responder.pairedBy, guess.pairedBy = byPSN, byPSN
	}
	return true
}

// pair tries to find the requester that a response answers, or checks the one that was guessed.
func (a *Analyzer) pair(responder *half, p *decode.Packet) {
	if responder.attempts++; responder.peer != nil && a.keepsGuess(responder, p) {
		return
	}
	isNAK := p.Opcode.Operation() == bth.Acknowledge && !p.Syndrome.IsACK()
	if n := responder.attempts; n > eagerAttempts && n%eagerAttempts != 0 && !isNAK || !responder.flow.reverse.reliable {
		return
	}
	switch best, f := a.bestRequester(responder, p); {
	case best == nil || f == nearFit && !isNAK:
	case f > portFit:
		a.link(best, responder, byPSN)
	default:
		a.link(best, responder, byGuess)
		responder.attempts, responder.strikes, best.attempts = 0, 0, 0
		if responder.port != 0 && len(a.pairing.guesses) < maxGuesses {
			a.pairing.guesses[portKey{responder.flow, responder.port}] = responder
		}
	}
}

// bestRequester returns the one candidate that suits a response better than all others, or nil.
func (a *Analyzer) bestRequester(responder *half, p *decode.Packet) (best *half, bestFit fit) {
	rivalled, joinedLate, missed, weighed := false, false, false, 0
	for offset := -pairWindow / 2; offset <= pairWindow; offset += 1 << bucketBits {
		list := a.pairing.index[bucketKey{responder.flow.reverse, bucketOf(p.PSN.Add(offset))}]
		if weighed += len(list); weighed > maxCandidates {
			return nil, noFit
		}
		for _, c := range list {
			if c == best || c == responder {
				continue
			}
			f := a.fitOf(c, p, bestFit)
			// With no port to go by, a requester first seen just past this PSN may be the true one.
			joinedLate = joinedLate || f == nearFit && c.requests.first.After(p.PSN) && responder.attempts <= maxStrikes
			// An ACK may be for a packet that the capture missed.
			missed = missed || f == exactFit && a.history.latest(c, p.PSN, request) == nil && c.frames < pairWindow
			if f > bestFit {
				best, bestFit, rivalled = c, f, false
			} else if f == bestFit {
				rivalled = true
			}
		}
	}
	if rivalled || bestFit <= portFit && joinedLate || bestFit == askedFit && missed {
		return nil, noFit
	}
	return best, bestFit
}

// unlink takes back a guess.
func (a *Analyzer) unlink(h *half) {
	for _, end := range h.ends() {
		a.pairing.forget(end)
		end.peer, end.pairedBy, end.requests.acknowledged = nil, unpaired, false
		a.pairing.insert(end)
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
		if data, requests := h.responses, &h.peer.requests; data != nil && requests.doubts != nil {
			a.track(h.peer, requests).spanHoles(data.first, data.next)
		}
		if h.trouble != nil && h.trouble.stray.frame != 0 && h.peer.requests.started {
			a.addNAK(h.peer, a.takeStrayNAK(h))
		}
	}
}
