package analyze

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

type cmState uint8

const (
	noCM cmState = iota
	connected
	disconnected
)

const (
	// leastRetry is below any CM timeout in use. A message that repeats sooner is a mirror's copy.
	leastRetry = int64(time.Millisecond)
	// replyTime is how long a connect may wait at the end of a capture before it counts as left hanging.
	replyTime = int64(time.Second)
)

// handshakes holds the connect and disconnect requests that wait for a reply.
type handshakes map[handshakeKey]*handshake

type handshakeKey struct {
	flow *flow // of the request
	id   uint32
	kind bth.CMKind
}

type handshake struct {
	qp          uint32
	pathMTU     uint16
	ttl         uint8
	received    bool // the peer has said that its reply will take a while
	retries     uint64
	first, last cite.Frame
}

// addManagement follows the connection manager's messages.
func (a *Analyzer) addManagement(h *direction, p *decode.Packet) {
	if p.Control == nil {
		return
	}
	defer func(before int) { a.budgets.handshakes.add(len(a.cm) - before) }(len(a.cm))
	m := &p.Control.CM
	asked := handshakeKey{h.flow.reverse, m.RemoteID, bth.CMRequest}
	switch m.Kind {
	case bth.CMRequest:
		if !a.repeatsConnect(h.flow, p) {
			a.addRequest(h.flow, p)
		}
	case bth.CMReceipt:
		if request := a.cm[asked]; request != nil {
			request.received, request.retries = true, 0
		}
	case bth.CMReply:
		if request := a.cm[asked]; request == nil {
			a.repeatsConnect(h.flow, p)
		} else if a.closeHandshake(asked, cite.Of(p)); request.qp != 0 && m.QP != 0 {
			a.connect(asked.flow, request, p)
		}
	case bth.CMReject:
		e := Event{Kind: ConnectRejected, Time: p.Time, PeerQP: stats.Some(h.qp), Packets: 1, Code: int(m.RejectReason)}
		e.Frames.NAK = refTo(p)
		if request := a.cm[asked]; request != nil {
			e.Frames.Packet = cited(request.first)
		}
		delete(a.cm, asked)
		delete(a.cm, handshakeKey{h.flow, m.LocalID, bth.CMRequest})
		a.log.add(asked.flow, e, true)
	case bth.CMDisconnectRequest:
		a.addRequest(h.flow, p)
		if named := a.table.lookUp(h.flow, m.QP); named != nil && m.QP > 1 {
			for _, end := range named.ends() {
				end.cm = disconnected
			}
		}
	case bth.CMDisconnectReply:
		asked.kind = bth.CMDisconnectRequest
		a.closeHandshake(asked, cite.Of(p))
	}
}

func (a *Analyzer) addRequest(f *flow, p *decode.Packet) {
	m := &p.Control.CM
	key := handshakeKey{f, m.LocalID, m.Kind}
	switch request := a.cm[key]; {
	case m.LocalID == 0: // it was cut off
	case request != nil:
		request.retries += one(p.Time-request.last.Time >= leastRetry && !request.received)
		request.last = cite.Of(p)
	case a.budgets.handshakes.full():
		a.log.unjudged.Handshakes++
	default:
		a.cm[key] = &handshake{qp: m.QP, ttl: p.TTL, pathMTU: uint16(m.PathMTU), first: cite.Of(p), last: cite.Of(p)}
	}
}

// repeatsConnect reports whether a request or reply is one that has already made a connection here, and records the
// retry. What answered it must have been lost beyond this point.
func (a *Analyzer) repeatsConnect(f *flow, p *decode.Packet) bool {
	m := &p.Control.CM
	h := a.table.lookUp(f.reverse, m.QP)
	if h == nil || h.cm != connected || h.peer == nil || h.peer.commID != m.LocalID || h.frames+h.peer.frames > 0 {
		return false
	}
	if wait := p.Time - h.last; wait >= leastRetry {
		h.last, h.peer.last = p.Time, p.Time
		a.log.add(f, Event{
			Kind: ConnectRetried, Detail: Connect, Time: p.Time - wait, DestQP: 1, Packets: 1, Answered: true,
			Cost: Cost{Rounds: 1}, Wait: stats.Some(wait), Frames: EventFrames{Resend: refTo(p)},
		}, true)
	}
	return true
}

// closeHandshake ends a handshake with its reply, and records it if it took retries.
func (a *Analyzer) closeHandshake(key handshakeKey, reply cite.Frame) {
	if request := a.cm[key]; request != nil && request.retries > 0 {
		e := request.event(ConnectRetried, key)
		e.ToRecover, e.Frames.Proof = stats.Some(reply.Time-e.Time), cited(reply)
		a.log.add(key.flow, e, true)
	}
	delete(a.cm, key)
}

func (request *handshake) event(kind EventKind, key handshakeKey) Event {
	e := Event{Kind: kind, Detail: Connect, Time: request.first.Time, DestQP: 1, TTL: request.ttl, Packets: 1, Cost: Cost{Rounds: request.retries}}
	if key.kind == bth.CMDisconnectRequest {
		e.Detail = Disconnect
	}
	if e.Frames.Packet = cited(request.first); request.retries > 0 {
		e.Wait, e.Frames.Resend = stats.Some((request.last.Time-e.Time)/int64(request.retries)), cited(request.last)
	}
	return e
}

// connect starts a connection afresh on its reply, whatever its queue pair numbers meant before.
func (a *Analyzer) connect(toServer *flow, request *handshake, reply *decode.Packet) {
	m := &reply.Control.CM
	if a.tableFull() || m.QP == 1 || request.qp == 1 {
		return
	}
	x, y := a.fresh(toServer, m.QP), a.fresh(toServer.reverse, request.qp)
	if x.has(retired) {
		return // both ends named one queue pair
	}
	x.cm, y.cm, x.last, y.last, x.commID, y.commID = connected, connected, reply.Time, reply.Time, m.RemoteID, m.LocalID
	a.link(x, y, byCM, request.pathMTU)
}

func (a *Analyzer) fresh(f *flow, qp uint32) *direction {
	if h := a.table.lookUp(f, qp); h != nil {
		return a.reopen(h)
	}
	return a.table.put(f, qp)
}

// recordUnanswered reports the requests, last sent before the given time, that drew nothing.
func (a *Analyzer) recordUnanswered(before int64) {
	for _, key := range slices.SortedFunc(maps.Keys(a.cm), func(x, y handshakeKey) int { return cmp.Compare(a.cm[x].first.ID, a.cm[y].first.ID) }) {
		request, connecting := a.cm[key], key.kind == bth.CMRequest
		switch waited := a.end() - request.last.Time; {
		case request.last.Time >= before:
		case request.retries > 0 && connecting:
			a.log.add(key.flow, request.event(ConnectUnanswered, key), true)
		case request.retries > 0:
			a.log.add(key.flow, request.event(ConnectRetried, key), true)
		case connecting && !request.received && waited >= replyTime && !a.point.Excerpt:
			e := request.event(Unanswered, key)
			e.Wait = stats.Some(waited)
			a.log.add(key.flow, e, true)
		}
	}
}

func (a *Analyzer) expireHandshakes(before int64) {
	a.recordUnanswered(before)
	waiting := len(a.cm)
	maps.DeleteFunc(a.cm, func(_ handshakeKey, request *handshake) bool { return request.last.Time < before })
	a.budgets.handshakes.add(len(a.cm) - waiting)
}
