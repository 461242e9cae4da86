//go:build linux && (amd64 || arm64)

package verbs

import (
	"errors"
	"fmt"
	"math/bits"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// wholeFrame holds the longest frame that these cards take. A longer one would break the queue pair.
	wholeFrame = 10240
	// headerSlot holds the headers of any RoCE frame, and a whole connection manager message.
	headerSlot = 512
	// maxDepth and maxRingBytes bound the memory that is locked.
	maxDepth     = 1 << 16
	maxRingBytes = 320 << 20
	// minDepth is what libpcap's sniffer has. A ring that cannot be as deep is refused.
	minDepth = 128
)

// shape is the kind of ring to build. A reason says why a feature was given up.
type shape struct {
	depth, slot int
	// shallow, whole and unstamped are empty while the ring is as deep, cuts frames as short, and stamps them, as was asked.
	shallow, whole, unstamped string
}

// bestShape is the shape to try first, for slots of that many bytes.
func (c *card) bestShape(slot int) shape {
	s := shape{slot: min((max(slot, headerSlot)+63)&^63, wholeFrame)}
	most := min(int(c.attr.maxQPWR), int(c.attr.maxCQE), maxDepth, maxRingBytes/s.slot)
	s.depth = 1 << (bits.Len(uint(max(most, 1))) - 1)
	if c.attr.maxSGE < 2 && s.slot < wholeFrame {
		s.takeWhole("a receive has only one scatter entry")
	}
	return s
}

func (s *shape) takeWhole(reason string) {
	s.slot, s.whole, s.depth = wholeFrame, reason, min(s.depth, maxRingBytes/wholeFrame)
}

// fallBack gives up the one thing that may have caused err. It reports whether there was any.
func (s *shape) fallBack(err error) bool {
	failed, ok := errors.AsType[*verbError](err)
	switch {
	case !ok:
		return false
	case lacksLockedMemory(err):
		s.depth, s.shallow = s.depth/2, "locked memory ran out at its limit"+lockedLimit()+" (see ulimit -l)"
		return s.depth >= minDepth
	case failed.verb == "ibv_create_cq_ex":
		s.unstamped = fmt.Sprintf("the card gives no stamped completions (%v)", err)
	case failed.verb == "ibv_alloc_null_mr":
		s.takeWhole(fmt.Sprintf("the card has no null memory region (%v)", err))
	case s.slot < wholeFrame && (failed.verb == "ibv_post_recv" || failed.verb == "ibv_create_qp" && failed.errno == unix.EINVAL):
		s.takeWhole(fmt.Sprintf("the card refuses split receives (%v)", err))
	default:
		return false
	}
	return true
}

func (s shape) describeRing() string {
	return fmt.Sprintf("%s in %s", human.Count(s.depth, "receive"), human.Bytes(s.depth*s.slot))
}

// ring is a raw-packet queue pair with all its receives posted. It never asks
// the card to hold frames back when it is empty, so it cannot stall the port.
type ring struct {
	completions
	shape
	memory             []byte
	region, nullRegion uintptr
	qp, flow           uintptr
	counterSet         *counterSet // nil if it has none of its own
	withoutCounterSet  error

	receives [batchSize]receive
	entries  [batchSize][2]scatterEntry
	warmed   byte // keeps the compiler from dropping the loads
}

// openRing builds the best ring that the card grants, from that shape down.
func openRing(c *card, s shape) (*ring, error) {
	for {
		r := &ring{completions: completions{card: c}, shape: s}
		err := r.build()
		if err == nil {
			return r, nil
		}
		r.close()
		if !s.fallBack(err) {
			return nil, err
		}
	}
}

func (r *ring) build() (err error) {
	scattered := 1
	if r.slot < wholeFrame { // the card throws away what goes to a null region, so it never crosses the bus
		if r.nullRegion, err = r.create("ibv_alloc_null_mr", r.pd); err != nil {
			return err
		}
		scattered = 2
	}
	if r.memory, err = unix.Mmap(-1, 0, r.depth*r.slot, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err != nil {
		return &verbError{"mmap", unix.ENOMEM}
	}
	if r.region, err = r.create("ibv_reg_mr", r.pd, uintptr(unsafe.Pointer(&r.memory[0])), uintptr(len(r.memory)), accessLocalWrite); err != nil {
		return err
	}
	if err := r.open(r.depth, r.unstamped == ""); err != nil {
		return err
	}
	attr := qpInitAttr{sendCQ: r.cq, recvCQ: r.cq, maxRecvWR: uint32(r.depth), maxRecvSGE: uint32(scattered), kind: qpRawPacket}
	if r.qp, err = r.create("ibv_create_qp", r.pd, uintptr(unsafe.Pointer(&attr))); err != nil {
		return err
	}
	// Only a queue pair that is still in RESET takes a set for its receive queue.
	r.counterSet, r.withoutCounterSet = bindCounterSet(r.name, r.port, (*queuePair)(pointer(r.qp)).number)
	if err := r.do("ibv_modify_qp", r.qp, uintptr(unsafe.Pointer(&qpAttr{state: qpStateInit, port: uint8(r.port)})), qpMaskState|qpMaskPort); err != nil {
		return err
	}
	if err := r.do("ibv_modify_qp", r.qp, uintptr(unsafe.Pointer(&qpAttr{state: qpStateReceiving})), qpMaskState); err != nil {
		return err
	}
	return r.fill(scattered)
}

// fill lays out the chain that every post uses, and posts all the slots.
func (r *ring) fill(scattered int) error {
	for i := range r.receives {
		r.receives[i] = receive{entries: &r.entries[i][0], count: int32(scattered)}
		r.entries[i][0] = scatterEntry{length: uint32(r.slot), lkey: (*memoryRegion)(pointer(r.region)).lkey}
		if r.nullRegion != 0 {
			r.entries[i][1] = scatterEntry{length: uint32(wholeFrame - r.slot), lkey: (*memoryRegion)(pointer(r.nullRegion)).lkey}
		}
		if i > 0 {
			r.receives[i-1].next = &r.receives[i]
		}
	}
	for first := 0; first < r.depth; first += batchSize {
		slots := r.batch[:min(batchSize, r.depth-first)]
		for i := range slots {
			slots[i].id = uint64(first + i)
		}
		if err := r.post(slots); err != nil {
			return err
		}
	}
	return nil
}

// post gives the slots of these completions to the card.
func (r *ring) post(done []completion) error {
	if len(done) == 0 {
		return nil
	}
	for i := range done {
		r.receives[i].id, r.entries[i][0].address = done[i].id, uintptr(unsafe.Pointer(&r.memory[0]))+uintptr(done[i].id)*uintptr(r.slot)
	}
	last := &r.receives[len(done)-1]
	next := last.next
	last.next = nil
	var refused uintptr
	err := r.do("ibv_post_recv", r.qp, uintptr(unsafe.Pointer(&r.receives[0])), uintptr(unsafe.Pointer(&refused)))
	last.next = next
	return err
}

// warm loads the first two cache lines of each slot, which the card has just written. In a loop of
// their own the misses overlap, and the sniffer takes a third less CPU.
func (r *ring) warm(done []completion) {
	var sum byte
	for i := range done {
		slot := r.memory[int(done[i].id)*r.slot:]
		sum += slot[64] + slot[0]
	}
	r.warmed = sum
}

// frame returns what the card wrote of a frame.
func (r *ring) frame(done *completion) []byte {
	return r.memory[int(done.id)*r.slot:][:min(int(done.length), r.slot)]
}

// attach has the card copy the port's frames to the ring.
func (r *ring) attach() (err error) {
	attr := flowAttr{kind: flowSniffer, size: uint16(unsafe.Sizeof(flowAttr{})), port: uint8(r.port)}
	r.flow, err = r.create("ibv_create_flow", r.qp, uintptr(unsafe.Pointer(&attr)))
	return err
}

func (r *ring) detach() { r.release("ibv_destroy_flow", &r.flow) }

// close frees nothing that the card may still write to.
func (r *ring) close() {
	r.detach()
	r.counterSet.close()
	r.release("ibv_destroy_qp", &r.qp)
	r.release("ibv_destroy_cq", &r.cq)
	r.release("ibv_dereg_mr", &r.region)
	r.release("ibv_dereg_mr", &r.nullRegion)
	if r.memory != nil {
		_ = unix.Munmap(r.memory) // fails only for memory that is not mapped
	}
	r.memory, r.counterSet = nil, nil
}
