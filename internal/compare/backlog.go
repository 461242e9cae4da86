package compare

// maxUnmatched bounds the sightings that wait for a partner, at about 55 MB. It
// is many times what a switch can buffer. When it is reached the oldest
// sighting is settled early, or left unjudged if it could still be on its way.
const maxUnmatched = 1 << 19

// unmatched is a sighting with no partner yet: a packet sent into a leg, or
// one that came out of a leg without having been seen going in.
type unmatched struct {
	sighting
	turn   int64 // its place among the leg's packets, from 1
	number int64 // its unwrapped PSN, if its class is sequenced
	// older and newer link all unmatched packets by age, and prev and next those of one bucket.
	older, newer, prev, next ref
	hash                     uint32
	inFlow                   uint32 // its place among its host pair's packets on the lane
	state                    state
}

type state uint16

const (
	onlyDownstream state = 1 << iota // it came out of a leg
	listed                           // it can be found by its hash
	repeat                           // another copy of its PSN was sent before it
	resent                           // another copy was sent after it
	prompted                         // the receiver asked for it, or a round of resends began with it
	proven                           // it is known to have been delivered
	seenLater                        // a point further on saw it
	skipped                          // a later identical copy was paired in its place
	congested                        // it was sent beside CE marks or pause frames
	echo                             // it may be a mirror's copy of the packet before it
)

func (w *unmatched) has(s state) bool { return w.state&s != 0 }

// ref is an index into the backlog's slots. 0 is none.
type ref int32

type bucket struct{ first, last ref }

// backlog holds the unmatched packets, by age and by hash. A bucket keeps the oldest first.
// The list by age is a ring through slot 0, which holds no packet.
type backlog struct {
	slots        []unmatched
	buckets      []bucket
	free         ref
	count, limit int
}

const firstBuckets = 1 << 10

func newBacklog(limit int) *backlog {
	return &backlog{slots: make([]unmatched, 1), buckets: make([]bucket, firstBuckets), limit: limit}
}

func (r *backlog) full() bool { return r.count >= r.limit }

// oldest returns 0 if the backlog is empty.
func (r *backlog) oldest() ref { return r.slots[0].newer }

func (r *backlog) bucket(hash uint32) *bucket { return &r.buckets[int(hash)&(len(r.buckets)-1)] }

// add wants a backlog that is not full. It may move the other unmatched packets.
func (r *backlog) add(s *sighting, hash uint32, state state) *unmatched {
	if r.count++; r.count > len(r.buckets)/2 {
		r.grow()
	}
	at := r.free
	if at != 0 {
		r.free = r.slots[at].newer
	} else {
		if len(r.slots) == cap(r.slots) { // in few steps, which leaves little garbage
			r.slots = append(make([]unmatched, 0, min(8*len(r.slots), r.limit)+1), r.slots...)
		}
		at, r.slots = ref(len(r.slots)), r.slots[:len(r.slots)+1]
	}
	w, newest := &r.slots[at], r.slots[0].older
	w.sighting, w.hash, w.state, w.older, w.newer = *s, hash, state|listed, newest, 0
	r.slots[newest].newer, r.slots[0].older = at, at
	r.list(at)
	return w
}

func (r *backlog) list(at ref) {
	w := &r.slots[at]
	b := r.bucket(w.hash)
	w.prev, w.next = b.last, 0
	if b.last != 0 {
		r.slots[b.last].next = at
	} else {
		b.first = at
	}
	b.last = at
}

func (r *backlog) grow() {
	r.buckets = make([]bucket, 4*len(r.buckets))
	for at := r.oldest(); at != 0; at = r.slots[at].newer {
		if r.slots[at].has(listed) {
			r.list(at)
		}
	}
}

// unlist keeps the unmatched packet, but hides it from searches. Its next link stays usable.
func (r *backlog) unlist(w *unmatched) {
	if !w.has(listed) {
		return
	}
	w.state &^= listed
	b := r.bucket(w.hash)
	if w.prev != 0 {
		r.slots[w.prev].next = w.next
	} else {
		b.first = w.next
	}
	if w.next != 0 {
		r.slots[w.next].prev = w.prev
	} else {
		b.last = w.prev
	}
}

func (r *backlog) remove(at ref) {
	w := &r.slots[at]
	r.unlist(w)
	r.slots[w.older].newer, r.slots[w.newer].older = w.newer, w.older
	w.newer, r.free = r.free, at
	r.count--
}
