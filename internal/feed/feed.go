// Package feed reads and decodes a source in a goroutine of its own, so that
// the caller's core is left for the analysis.
package feed

import (
	"context"
	"errors"
	"io"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// Batches are long enough that handing one over costs little, and few enough to stay in the caches.
const (
	batchSize = 4096
	batches   = 8
	// firstBatch is the size of the first; each next doubles, so that a small capture needs little memory.
	firstBatch = 64
	// lead is how many batches must wait for the caller before the reader has time to spare.
	lead = 2
)

// Feed yields a source's frames in batches. The source and the decoder belong
// to it until Close has returned.
type Feed struct {
	full, free chan *brief.Batch
	held       *brief.Batch
	inputs     chan []capture.Input
	stop       context.CancelFunc
	turns      turns
	// Set before full is closed.
	err         error
	interrupted bool
}

// Start begins reading. When ctx ends, the feed ends with what it has read.
// While the reader is ahead, it calls help on each batch, which can take some work off the caller's core.
func Start(ctx context.Context, source capture.Source, decoder *decode.Decoder, help func(*brief.Batch)) *Feed {
	ctx, stop := context.WithCancel(ctx)
	f := &Feed{
		full: make(chan *brief.Batch, batches), free: make(chan *brief.Batch, batches),
		inputs: make(chan []capture.Input, 1), stop: stop,
	}
	for range batches {
		f.free <- &brief.Batch{}
	}
	go f.read(ctx, source, brief.NewReader(source, decoder), help)
	return f
}

func (f *Feed) read(ctx context.Context, source capture.Source, reader *brief.Reader, help func(*brief.Batch)) {
	defer close(f.full)
	batch := <-f.free
	err := reader.Fill(batch, 1)
	for errors.Is(err, capture.ErrIdle) && ctx.Err() == nil {
		err = reader.Fill(batch, 1)
	}
	f.inputs <- source.Inputs()
	f.full <- batch
	for size := firstBatch; (err == nil || errors.Is(err, capture.ErrIdle)) && ctx.Err() == nil; size = min(2*size, batchSize) {
		batch = <-f.free
		if err = reader.Fill(batch, size); len(f.full) >= lead {
			help(batch)
		}
		f.turns.pass(f.full, batch, len(f.free))
	}
	if f.interrupted = ctx.Err() != nil && !errors.Is(err, io.EOF); !f.interrupted && !errors.Is(err, io.EOF) {
		f.err = err
	}
}

// Inputs waits for the first frame, and describes the source as it was then.
func (f *Feed) Inputs() []capture.Input {
	inputs := <-f.inputs
	f.inputs <- inputs
	return inputs
}

// Next returns the next batch, which is valid until the following call, or nil
// at the end. A batch is empty if a live source has gone quiet.
func (f *Feed) Next() *brief.Batch {
	if f.held != nil {
		f.turns.pass(f.free, f.held, len(f.full))
	}
	f.held = <-f.full
	return f.held
}

// Close stops the reading and returns the error that ended it early, if any. It does not close the source.
func (f *Feed) Close() error {
	f.stop()
	for f.Next() != nil { //nolint:revive // Draining lets the reader reach its end.
	}
	return f.err
}

// Interrupted reports, after Close, whether the reading stopped before the source's end.
func (f *Feed) Interrupted() bool { return f.interrupted }
