package pipeline

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
)

// Stages is what [Run] does with each batch, which is valid only during a call.
type Stages struct {
	// Workers is how many goroutines share the work, the caller's among them.
	Workers int
	// Begin, if set, is told of the inputs as they stand at the first frame, before any other call.
	Begin func([]capture.Input)
	// Order gets every batch in the source's order, one at a time. It may use the decoder.
	Order func(*Batch) error
	// Shard then gets every batch once for each of the Shards. Each shard
	// takes its batches in order, beside the other shards and beside Order.
	Shards int
	Shard  func(shard int, b *Batch)
	// Alone, if set, is asked before each call of Order whether the shards must first finish all earlier
	// batches, of which it is told how many frames they hold, with this one's. Order may then use their state.
	Alone func(frames int) bool
}

// Run reads the source in batches, decodes them side by side, and passes them through the stages.
// If ctx ends, all that was read is still passed on. If Order fails, its batch and the later ones go no further.
func Run(ctx context.Context, source capture.Source, decoder *decode.Decoder, stages Stages) error {
	workers := max(stages.Workers, 1)
	batches := workers + 3 // so that a worker that is ahead need not wait
	if workers == 1 {
		batches = 1
	}
	r := &run{
		Stages: stages, ctx: ctx, source: source, decoder: decoder,
		ring: make([]Batch, batches), shards: make([]cursor, stages.Shards), end: math.MaxInt,
	}
	r.changed.L = &r.mu
	var others sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		others.Go(func() { r.work(worker, workers) })
	}
	r.work(0, workers)
	others.Wait()
	return outcome(r.err)
}

// run is the state of one [Run]. Batches are numbered from 0, and take turns in the ring.
type run struct {
	Stages
	ctx     context.Context
	source  capture.Source
	decoder *decode.Decoder

	mu            sync.Mutex // guards all below
	changed       sync.Cond
	ring          []Batch
	reader, order cursor
	shards        []cursor
	end           int // the number of batches, once that is known
	err           error
}

// cursor is the place of a stage that takes one batch at a time.
type cursor struct {
	next int
	busy bool
}

func (r *run) batch(n int) *Batch { return &r.ring[n%len(r.ring)] }

// finished returns how many batches have passed every stage.
func (r *run) finished() int {
	n := r.order.next
	for _, shard := range r.shards {
		n = min(n, shard.next)
	}
	return n
}

// work does whatever can be done, the later stages first. A worker reads, decodes and orders a batch
// while its cache holds it, and has shards of its own, so that their state stays in that cache too.
func (r *run) work(worker, workers int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.finished() < r.end {
		if r.tryOrder() || r.tryShards(worker, workers) || r.tryRead() || r.tryShards(0, 1) {
			r.changed.Broadcast()
		} else {
			r.changed.Wait()
		}
	}
}

// outside runs a stage's step without the lock.
func (r *run) outside(stage *cursor, step func()) {
	stage.busy = true
	r.mu.Unlock()
	step()
	r.mu.Lock()
	stage.busy = false
}

func (r *run) tryRead() bool {
	n := r.reader.next
	if r.reader.busy || n >= r.end || n-r.finished() == len(r.ring) {
		return false
	}
	b := r.batch(n)
	b.Records, b.parsed = b.Records[:0], false
	most := mostRecords
	if n == 0 {
		most = 1 // so that what Begin is told does not depend on how much a read brings
	}
	var err error
	r.outside(&r.reader, func() {
		for len(b.Records) == 0 && err == nil {
			if err = r.ctx.Err(); err == nil {
				err = b.read(r.source, most)
			}
		}
		if n == 0 && r.Begin != nil {
			r.Begin(r.source.Inputs())
		}
	})
	if len(b.Records) > 0 {
		r.reader.next++
	}
	if err != nil && r.reader.next < r.end {
		r.end, r.err = r.reader.next, err
	}
	r.changed.Broadcast()
	r.outside(&cursor{}, func() { r.decoder.Parse(b.Records, &b.Block) })
	b.parsed = true
	return true
}

func (r *run) tryOrder() bool {
	n := r.order.next
	b := r.batch(n)
	if r.order.busy || n >= min(r.reader.next, r.end) || !b.parsed {
		return false
	}
	if r.Alone != nil && r.Alone(r.framesUpTo(n)) && r.finished() < n {
		return false
	}
	var err error
	r.outside(&r.order, func() {
		r.decoder.Commit(b.Records, &b.Block)
		b.Shares = slices.Grow(b.Shares[:0], r.Shards)[:r.Shards]
		for i := range b.Shares {
			b.Shares[i] = b.Shares[i][:0]
		}
		err = r.Order(b)
	})
	if err != nil {
		r.end, r.err = n, err
	} else {
		r.order.next++
	}
	return true
}

// framesUpTo counts the frames of the unfinished batches, up to and with number last.
func (r *run) framesUpTo(last int) (frames int) {
	for n := r.finished(); n <= last; n++ {
		frames += len(r.batch(n).Records)
	}
	return frames
}

// tryShards looks at every stride-th shard, from first.
func (r *run) tryShards(first, stride int) bool {
	for i := first; i < len(r.shards); i += stride {
		if shard := &r.shards[i]; !shard.busy && shard.next < r.order.next {
			b := r.batch(shard.next)
			r.outside(shard, func() { r.Shard(i, b) })
			shard.next++
			return true
		}
	}
	return false
}
