package sequence

import (
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// history remembers a direction's latest packets, so that a NAK, a resend or a copy can find the one that it refers to.
// It is a ring, which grows only while its oldest packet may still be asked for: by doubling up to one block, and then
// by blocks, which leaves no garbage.
type history struct {
	ring  []sighting // its length is a power of two. Of several blocks, it is the one being filled
	older *[]*block  // the others, oldest first; nil if there are none
	count uint64     // of all packets so far
	at    int64      // the time of the latest, which spares a look at the ring
}

const blockSize = 16

type block = [blockSize]sighting

const (
	// A direction remembers fewSightings, or two if it only sends ACKs now and then.
	// It takes up to someSightings to cover recentTime, the run-up to
	// congestion, and up to maxSightings for packets that are unanswered and no older than openTime.
	fewSightings  = 4
	someSightings = 256
	maxSightings  = 4096
	recentTime    = int64(500 * time.Microsecond)
	openTime      = int64(5 * time.Millisecond)
	// A direction that has had trouble takes up to troubleSightings, whatever their age.
	troubleSightings = 32
	// One that is silent for restTime with nothing unanswered keeps only restBlocks beside its ring.
	restTime   = int64(20 * time.Millisecond)
	restBlocks = 2
)

// sighting is one packet that passed.
type sighting struct {
	Frame
	psn           bth.PSN
	ipID          uint16
	size, payload uint16
	path          uint16 // differs between copies taken at two places
	opcode        bth.Opcode
	syndrome      bth.Syndrome
	askedForACK   bool
	flags         sightFlags
}

type sightFlags uint8

const (
	wasMarked sightFlags = 1 << iota // CE
	wasCopied
	wasSpoiled
)

// Remember notes a packet without following it. [Direction.Add] does both.
func (d *Direction) Remember(p *decode.Packet) {
	y := &d.history
	if y.count&uint64(len(y.ring)/2-1) == 0 || y.older != nil && p.Time-y.at >= restTime {
		d.fitHistory(p.Time)
	}
	s := &y.ring[y.count&uint64(len(y.ring)-1)]
	s.ID, s.Time, s.psn, s.ipID, s.size, s.payload, s.path = p.Frame, p.Time, p.PSN, p.IPID, p.Size, p.Payload, p.Path()
	s.opcode, s.syndrome, s.askedForACK, s.flags = p.Opcode, p.Syndrome, p.Has(decode.AckRequest), 0
	if p.ECN() == decode.CE {
		s.flags = wasMarked
	}
	if d.spoiled {
		s.flags, d.spoiled = s.flags|wasSpoiled, false
	}
	y.count, y.at = y.count+1, p.Time
	d.idVaries, d.lastID = d.idVaries || p.IPID != d.lastID, p.IPID
}

// fitHistory makes room for one more packet.
func (d *Direction) fitHistory(now int64) {
	d.Rest(now)
	switch y, n := &d.history, len(d.history.ring); {
	case n == 0:
		y.resize(2)
	case y.count < uint64(n) && n < fewSightings:
	case n < fewSightings && (d.requests.started || d.responses != nil):
		y.resize(fewSightings)
	case n < blockSize:
		if d.isHistoryShort(now) {
			y.resize(2 * n)
		}
	case y.count%blockSize == 0:
		y.nextBlock(d.isHistoryShort(now))
	}
}

// isHistoryShort reports whether the packets that may be asked for fill more than half of it.
func (d *Direction) isHistoryShort(now int64) bool {
	n := d.history.room()
	old := d.history.back(n / 2)
	age := max(now-old.Time, old.Time-now)
	troubled := d.hindsight != nil || d.peer != nil && d.peer.hindsight != nil
	open := !d.isAnswered(old) || d.peer != nil && d.peer.Copies() > 0
	if !troubled && TraitOf(old.opcode).Is(ReadData) {
		// Nothing acknowledges READ data, so all of it is open. A retry comes within a round trip.
		open = open && d.peer != nil && age < 2*d.peer.RoundTrips().Min
	}
	limit := someSightings
	if d.peer != nil || d.Copies() > 0 {
		limit = maxSightings // only then will an answer or a copy come for them
	}
	return n < someSightings && (age < recentTime || troubled && n < troubleSightings) ||
		n < limit && open && (age < openTime || troubled && age < provenCopyWindow)
}

// isAnswered reports whether nothing is left to ask about a packet. Only a requester's next step shows that of READ data.
func (d *Direction) isAnswered(s *sighting) bool {
	switch op := TraitOf(s.opcode); {
	case op.Is(Request):
		return d.requests.acknowledged && s.psn.Before(d.requests.confirmed)
	case op.Is(ReadData):
		return d.peer != nil && d.peer.requests.sentAt > s.Time
	}
	return true
}

// Rest frees most of the history of a direction that has fallen silent with nothing unanswered.
// Call it before the connection's next packet too, so that an earlier call changes no result.
func (d *Direction) Rest(now int64) {
	y := &d.history
	if len(y.blocks()) <= restBlocks || now-y.at < restTime {
		return
	}
	if s := &d.requests; !s.started || d.peer == nil || s.acknowledged && !s.confirmed.Before(s.next) {
		kept, filled := slices.Clone((*y.older)[len(*y.older)-restBlocks:]), (y.count-1)%blockSize+1
		y.older, y.ring = &kept, append(make([]sighting, 0, blockSize), y.ring[:filled]...)[:blockSize]
	}
}

func (y *history) resize(n int) {
	ring := make([]sighting, n)
	for back := range min(y.len(), n) {
		ring[(y.count-1-uint64(back))&uint64(n-1)] = *y.back(back)
	}
	y.ring = ring
}

// nextBlock follows a full ring with a new block, or with the oldest.
func (y *history) nextBlock(grow bool) {
	full, older := (*block)(y.ring), y.blocks()
	if grow {
		if y.older == nil {
			y.older = new([]*block)
		}
		*y.older, y.ring = append(older, full), make([]sighting, blockSize)
	} else if len(older) > 0 {
		y.ring = older[0][:]
		older[copy(older, older[1:])] = full
	}
}

func (y *history) blocks() []*block {
	if y.older == nil {
		return nil
	}
	return *y.older
}

func (y *history) room() int { return len(y.ring) + blockSize*len(y.blocks()) }

// len counts the places that may hold a packet. Those that do not have a size of 0.
func (y *history) len() int { return int(min(y.count, uint64(y.room()))) }

// back returns the packet that n others have followed.
func (y *history) back(n int) *sighting {
	at, older := y.count-1-uint64(n), y.blocks()
	if i := uint64(len(older)) - ((y.count-1)/blockSize - at/blockSize); i < uint64(len(older)) {
		return &older[i][at%blockSize]
	}
	return &y.ring[at&uint64(len(y.ring)-1)]
}

// search returns how many packets followed the latest one with that PSN for which match holds, or -1.
func (y *history) search(psn bth.PSN, match func(*sighting) bool) int {
	for back := range y.len() {
		if s := y.back(back); s.psn == psn && s.size != 0 && match(s) {
			return back
		}
	}
	return -1
}

// find is search for the packet itself, or nil.
func (y *history) find(psn bth.PSN, match func(*sighting) bool) *sighting {
	if back := y.search(psn, match); back >= 0 {
		return y.back(back)
	}
	return nil
}

// latest returns the latest request or READ data, as kind says, with that PSN.
func (y *history) latest(psn bth.PSN, kind Flags) *sighting {
	return y.find(psn, func(s *sighting) bool { return TraitOf(s.opcode).Is(kind) })
}

// latestBefore is latest among the packets that passed before a frame. A resend that was undecided for a while is remembered too.
func (y *history) latestBefore(psn bth.PSN, kind Flags, frame Frame) *sighting {
	return y.find(psn, func(s *sighting) bool { return TraitOf(s.opcode).Is(kind) && s.Before(frame) })
}

// frameOf is latest for the frame alone, which names none if the packet is not remembered.
func (y *history) frameOf(psn bth.PSN, kind Flags) Frame {
	if s := y.latest(psn, kind); s != nil {
		return s.Frame
	}
	return Frame{}
}

// timeBefore returns when the latest packet before a moment passed, or that moment if it is not remembered.
func (y *history) timeBefore(moment int64) int64 {
	for back := range y.len() {
		if s := y.back(back); s.size != 0 && s.Time < moment {
			return s.Time
		}
	}
	if y.count > uint64(y.len()) {
		return moment
	}
	return 0
}

// silenceBefore returns the silence that the latest few packets ended a moment ago, if it began no earlier than since.
// The first packet of a round may have been overtaken.
func (y *history) silenceBefore(now, since int64) int64 {
	for back := 1; back < min(y.len(), lastPackets) && now-y.back(back-1).Time < shortestTimeout; back++ {
		if s := y.back(back); now-s.Time >= shortestTimeout && s.Time >= since {
			return y.back(back-1).Time - s.Time
		}
	}
	return 0
}

// RunUp looks that many PSNs back from the newest data. It returns when
// that packet passed and the payload since, if it is still remembered.
func (d *Direction) RunUp(psns int) (from int64, payload uint64, ok bool) {
	s, y := &d.requests, &d.history
	if d.responses != nil && (!s.started || d.responses.sentAt > s.sentAt) {
		s = d.responses
	}
	at := y.search(s.next.Add(-1-psns), func(seen *sighting) bool { return TraitOf(seen.opcode).Is(s.carries()) })
	if at < 0 {
		return 0, 0, false
	}
	for back := range at {
		payload += uint64(y.back(back).payload)
	}
	return y.back(at).Time, payload, true
}
