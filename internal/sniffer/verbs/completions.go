//go:build linux && (amd64 || arm64)

package verbs

import (
	"encoding/binary"
	"errors"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// batchSize is how many completions one call takes, and how many receives one call posts.
const batchSize = 256

// completions reads a completion queue, in the cheapest way that gives the card's stamps.
//
// A call into C costs as much as twenty frames. ibv_poll_cq takes a batch in
// one, but gives no stamps; an extended queue gives them for three calls a
// frame. On mlx5 we have both: the provider takes the batch, and the stamps are
// then read from its entries. The card cannot have reused those, since the
// queue is as deep as the ring and their receives have not been posted again.
type completions struct {
	*card
	cq       uintptr
	extended *extendedCQ // nil if there are no stamps
	direct   mlx5CQ      // zero unless the entries can be read
	taken    uint32

	batch  [batchSize]completion
	stamps [batchSize]uint64
}

func (q *completions) open(depth int, stamped bool) (err error) {
	if !stamped {
		q.cq, err = q.create("ibv_create_cq", q.context, uintptr(depth), 0, q.channel, 0)
		return err
	}
	attr := cqInitAttr{entries: uint32(depth), channel: q.channel, flags: withByteLen | withTimestamp}
	if q.cq, err = q.create("ibv_create_cq_ex", q.context, uintptr(unsafe.Pointer(&attr))); err != nil {
		return err
	}
	q.extended = (*extendedCQ)(pointer(q.cq))
	if q.isMLX5 {
		object := mlx5Object{cqIn: q.cq, cqOut: &q.direct}
		if q.do("mlx5dv_init_obj", uintptr(unsafe.Pointer(&object)), mlx5ObjectCQ) != nil || int(q.direct.count) < depth {
			q.direct = mlx5CQ{}
		}
	}
	return nil
}

// poll returns the next completions, and their stamps if there are any.
func (q *completions) poll() ([]completion, []uint64, error) {
	if q.extended != nil && q.direct.buffer == nil {
		n, err := q.pollExtended()
		return q.batch[:n], q.stamps[:n], err
	}
	n := int32(call(q.functions["ibv_poll_cq"], q.cq, batchSize, uintptr(unsafe.Pointer(&q.batch))))
	if n < 0 {
		return nil, nil, &verbError{"ibv_poll_cq", unix.EIO}
	}
	if q.direct.buffer == nil {
		return q.batch[:n], nil, nil
	}
	for i := range q.batch[:n] {
		// A 128-byte entry has the usual 64 as its second half.
		end := uintptr(q.taken&(q.direct.count-1)+1) * uintptr(q.direct.size)
		entry := (*mlx5Entry)(unsafe.Add(q.direct.buffer, end-unsafe.Sizeof(mlx5Entry{})))
		if done := &q.batch[i]; done.status == 0 && binary.BigEndian.Uint32(entry.length[:]) != done.length {
			q.direct = mlx5CQ{} // not the layout that we know; the extended verbs take over
			return q.batch[:n], nil, nil
		}
		q.stamps[i] = binary.BigEndian.Uint64(entry.stamp[:])
		q.taken++
	}
	return q.batch[:n], q.stamps[:n], nil
}

func (q *completions) pollExtended() (n int, err error) {
	var attr uint32 // struct ibv_poll_cq_attr
	status := syscall.Errno(int32(call(q.extended.startPoll, q.cq, uintptr(unsafe.Pointer(&attr)))))
	if status == 0 {
		defer call(q.extended.endPoll, q.cq)
	}
	for status == 0 {
		if q.batch[n] = (completion{id: q.extended.id, status: q.extended.status}); q.extended.status == 0 {
			q.batch[n].length, q.stamps[n] = uint32(call(q.extended.readByteLen, q.cq)), uint64(call(q.extended.readTimestamp, q.cq))
		}
		if n++; n == batchSize {
			return n, nil
		}
		status = syscall.Errno(int32(call(q.extended.nextPoll, q.cq)))
	}
	if status != unix.ENOENT {
		return n, &verbError{"ibv_next_poll", unix.EIO}
	}
	return n, nil
}

// arm asks for an event at the next completion. One that came just before raises none, so poll again before waiting.
func (q *completions) arm() error { return q.do("ibv_req_notify_cq", q.cq, 0) }

// wait reports whether an event came within the limit.
func (q *completions) wait(limit time.Duration) (bool, error) {
	ready, err := unix.Poll([]unix.PollFd{{Fd: q.channelFD(), Events: unix.POLLIN}}, int(limit.Milliseconds()))
	if errors.Is(err, unix.EINTR) || err == nil && ready == 0 {
		return false, nil
	}
	var cq, context uintptr
	if err != nil || q.do("ibv_get_cq_event", q.channel, uintptr(unsafe.Pointer(&cq)), uintptr(unsafe.Pointer(&context))) != nil {
		return false, &verbError{"ibv_get_cq_event", unix.EIO}
	}
	call(q.functions["ibv_ack_cq_events"], cq, 1)
	return true, nil
}
