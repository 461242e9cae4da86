package compare

import (
	"context"
	"errors"
	"io"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
)

// runLength is long enough for lookups to overlap, and short enough to stay in the first cache.
const runLength = 64

// frameRun is some frames in a row, with the mark and the halfID of each.
type frameRun struct {
	length  int
	packets [runLength]decode.Packet
	marks   [runLength]analyze.Mark
	halves  [runLength]uint64
}

// compared reports whether frame i is RoCE and selected.
func (r *frameRun) compared(i int) bool {
	return r.packets[i].Kind == decode.RoCE && r.marks[i]&analyze.MarkUnselected == 0
}

func (r *frameRun) fill(source capture.Source, decoder *decode.Decoder, limit uint64) error {
	packets := r.packets[:min(runLength, limit)]
	for i := range packets {
		record, err := source.Next()
		if err != nil {
			r.length = i
			return err
		}
		decoder.Decode(record, &packets[i])
	}
	r.length = len(packets)
	return nil
}

// scan visits up to limit frames, with the marks of analyzer unless that is nil.
// It reports whether the source ended; the end of ctx is not an error.
//
// The points already keep the cores busy, so unlike an analysis of one point it
// decodes in the caller's goroutine, and no packet has to change caches.
func scan(ctx context.Context, source capture.Source, decoder *decode.Decoder, limit uint64,
	analyzer *analyze.Analyzer, visit func(*frameRun),
) (ended bool, err error) {
	r := &frameRun{}
	for read := uint64(0); read < limit && err == nil && ctx.Err() == nil; read += uint64(r.length) {
		if err = r.fill(source, decoder, limit-read); errors.Is(err, capture.ErrIdle) {
			err = nil
		}
		if analyzer != nil {
			if read == 0 {
				analyzer.Prepare(source.Inputs())
			}
			analyzer.AddAll(r.packets[:r.length], r.marks[:])
		}
		for i := range r.packets[:r.length] {
			p := &r.packets[i]
			r.halves[i] = halfID(&p.Src, &p.Dst, p.DestQP)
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
