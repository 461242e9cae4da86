// Package pipeline is the one read loop. It takes records from a file or a device, decodes
// them, and hands them on: one at a time with [Each], or in batches on several cores with [Run].
//
// Both return nil at the source's end, and the context's error if that ends first.
package pipeline

import (
	"context"
	"errors"
	"io"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
)

// ErrStop ends the reading without an error, when a caller's function returns it.
var ErrStop = errors.New("seen enough")

// outcome turns what ended the reading into what the caller is told.
func outcome(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, ErrStop) {
		return nil
	}
	return err
}

// Each visits every frame as soon as the source has it, in the caller's goroutine. The record and the
// packet are valid during the call. idle, unless nil, is called whenever a device or pipe has gone quiet.
func Each(ctx context.Context, source capture.Source, decoder *decode.Decoder,
	visit func(*capture.Record, *decode.Packet) error, idle func() error,
) error {
	var p decode.Packet
	for ctx.Err() == nil {
		record, err := source.Next()
		switch {
		case err == nil:
			decoder.Decode(record, &p)
			err = visit(record, &p)
		case !errors.Is(err, capture.ErrIdle):
		case idle == nil:
			continue
		default:
			err = idle()
		}
		if err != nil {
			return outcome(err)
		}
	}
	return ctx.Err()
}
