package sniffer

import (
	"encoding/binary"
	"math"
	"sync/atomic"
	"unsafe"
)

const (
	// QueueOverhead is the part of a queue's memory that holds no frames.
	QueueOverhead = 4096
	// An entry is a time, a wire length and a stored length, and then the bytes, padded to eight.
	entryHeadSize = 16
	// wrapMark, as a stored length, sends the reader to the start. So does a lack of room for it.
	wrapMark = math.MaxUint32
)

// queueHead lies at the start of the shared memory. Each end writes a cache line of its own.
type queueHead struct {
	written, dropped, overruns atomic.Uint64
	_                          [104]byte
	read                       atomic.Uint64
}

// Queue is one end of a ring of frames in memory that two processes share.
// The writer never waits: a frame that finds no room is counted and dropped.
type Queue struct {
	head *queueHead
	data []byte
	// position counts the bytes that this end has passed, and may run up to limit. offset is its place in data.
	position, limit uint64
	offset          int
	dropped         uint64
}

// NewQueue returns an end of the queue in memory, which must be page-aligned and start out zero.
func NewQueue(memory []byte) *Queue {
	return &Queue{head: (*queueHead)(unsafe.Pointer(&memory[0])), data: memory[QueueOverhead : len(memory)&^7]}
}

func entrySize(stored int) int { return entryHeadSize + (stored+7)&^7 }

// Put adds a frame, which the reader sees after Publish.
func (q *Queue) Put(time int64, length uint32, data []byte) {
	size, skip := entrySize(len(data)), 0
	if q.offset+size > len(q.data) {
		skip = len(q.data) - q.offset
	}
	if end := q.position + uint64(skip+size); end > q.limit {
		if q.limit = q.head.read.Load() + uint64(len(q.data)); end > q.limit {
			q.dropped++
			return
		}
	}
	if q.offset+size > len(q.data) {
		if skip >= entryHeadSize {
			binary.NativeEndian.PutUint32(q.data[q.offset+12:], wrapMark)
		}
		q.offset = 0
	}
	entry := q.data[q.offset:][:size]
	binary.NativeEndian.PutUint64(entry, uint64(time))
	binary.NativeEndian.PutUint32(entry[8:], length)
	binary.NativeEndian.PutUint32(entry[12:], uint32(len(data)))
	copy(entry[entryHeadSize:], data)
	q.offset, q.position = q.offset+size, q.position+uint64(skip+size)
}

// Publish hands the frames that were put to the reader.
func (q *Queue) Publish() {
	q.head.dropped.Store(q.dropped)
	q.head.written.Store(q.position)
}

// Take returns the next frame, which is valid until the following call, or nil if there is none.
func (q *Queue) Take() (data []byte, time int64, length uint32) {
	// Room is given back in steps, so that a reader that has fallen behind frees some as it goes.
	const step = 256 << 10
	if q.position >= q.limit {
		q.head.read.Store(q.position)
		if q.limit = min(q.head.written.Load(), q.position+step); q.position >= q.limit {
			return nil, 0, 0
		}
	}
	if rest := len(q.data) - q.offset; rest < entryHeadSize || binary.NativeEndian.Uint32(q.data[q.offset+12:]) == wrapMark {
		q.offset, q.position = 0, q.position+uint64(rest)
	}
	entry := q.data[q.offset:]
	stored := int(binary.NativeEndian.Uint32(entry[12:]))
	q.offset, q.position = q.offset+entrySize(stored), q.position+uint64(entrySize(stored))
	return entry[entryHeadSize:][:stored:stored], int64(binary.NativeEndian.Uint64(entry)), binary.NativeEndian.Uint32(entry[8:])
}

// Dropped returns how many frames found the queue full.
func (q *Queue) Dropped() uint64 { return q.head.dropped.Load() }

// Overruns returns how many frames the card could not deliver.
func (q *Queue) Overruns() uint64 { return q.head.overruns.Load() }

// SetOverruns is for the writer. Any of its goroutines may call it.
func (q *Queue) SetOverruns(n uint64) { q.head.overruns.Store(n) }
