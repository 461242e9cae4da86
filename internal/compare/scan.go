package compare

import (
	"context"
	"errors"
	"io"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// runLength is long enough for the analyzer to ask for memory ahead, and short enough to stay in the core's cache.
const runLength = 512

// frameRun is some frames in a row, with the mark, the halfID and the identity of each.
type frameRun struct {
	brief.Batch
	marks        [runLength]analyze.Mark
	halves, keys [runLength]uint64
	// others is room to list the frames that need more than most.
	// Loops that call nothing are much the faster, so those get a loop of their own.
	others  [runLength]uint16
	scratch decode.Packet
}

// frames is Frames, with a length that the compiler knows to fit the arrays.
func (r *frameRun) frames() []brief.Frame { return r.Frames[:min(len(r.Frames), runLength)] }

// compared reports whether frame i is RoCE and selected.
func (r *frameRun) compared(i int) bool {
	return r.Frames[i].DestQP != brief.NotRoCE && r.marks[i]&analyze.MarkUnselected == 0
}

// packet returns all of frame i, valid until the next call.
func (r *frameRun) packet(i int) *decode.Packet { return r.Packet(i, &r.scratch) }

// scan visits up to limit frames, with the marks of analyzer unless that is nil, and not yet identified.
// It reports whether the source ended; the end of ctx is not an error.
//
// The points already keep the cores busy, so unlike an analysis of one point it
// decodes in the caller's goroutine, and no packet has to change caches.
func scan(ctx context.Context, source capture.Source, decoder *decode.Decoder, limit uint64,
	analyzer *analyze.Analyzer, visit func(*frameRun),
) (ended bool, err error) {
	r, reader := &frameRun{}, brief.NewReader(source, decoder)
	for read := uint64(0); read < limit && err == nil && ctx.Err() == nil; read += uint64(len(r.Frames)) {
		if err = reader.Fill(&r.Batch, int(min(runLength, limit-read))); errors.Is(err, capture.ErrIdle) {
			err = nil
		}
		if analyzer != nil {
			if read == 0 {
				analyzer.Prepare(source.Inputs())
			}
			analyzer.AddBatch(&r.Batch, r.marks[:])
		}
		visit(r)
	}
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, unlessEnded(ctx, err)
}

func unlessEnded(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}
