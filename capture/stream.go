package capture

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxZstdWindow, in bytes, is also what the zstd program accepts by default.
	maxZstdWindow = 128 << 20
	// idleAfter is how long a pipe is silent before ErrIdle: short enough for a display to feel live.
	idleAfter = 100 * time.Millisecond
	// chunkSize, in bytes, is what a pipe holds on Linux.
	chunkSize = 64 << 10
	// sniffSize, in bytes, reaches the magic number of a tar archive.
	sniffSize = 512
)

// isPause reports whether err interrupts reading without ending the input.
func isPause(err error) bool {
	return errors.Is(err, errFull) || errors.Is(err, ErrIdle) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// stream yields a file's bytes, decompressed. It opens the file at the first
// Read, since for a named pipe that alone can block.
type stream struct {
	open        func() (io.ReadCloser, error)
	stored      *atomic.Int64 // counts bytes before decompression
	compression atomic.Value  // a string, once known
	reader      io.Reader
	raw         io.ReadCloser
}

func (s *stream) Read(p []byte) (int, error) {
	if s.reader == nil {
		if err := s.start(); err != nil {
			return 0, err
		}
	}
	return s.reader.Read(p)
}

func (s *stream) start() error {
	raw, err := s.open()
	if err != nil {
		return err
	}
	s.raw = raw
	// Reads larger than this buffer go straight through it.
	buffered := bufio.NewReaderSize(countingReader{raw, s.stored}, 16<<10)
	magic, err := buffered.Peek(4)
	if len(magic) == 0 {
		return err
	}
	var unpacked io.Reader
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		s.compression.Store("gzip")
		unpacked, err = gzip.NewReader(buffered)
	case isZstd(magic):
		s.compression.Store("zstd")
		// A decoder that starts no goroutine needs no Close.
		unpacked, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		unpacked, err = buffered, nil // it may be shorter than a magic number
	}
	if err == nil {
		s.reader = unpacked
	}
	return err
}

// isZstd also accepts a skippable frame, with which pzstd starts (RFC 8878 section 3.1).
func isZstd(magic []byte) bool {
	return string(magic) == "\x28\xb5\x2f\xfd" || magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18"
}

// Close ignores errors: nothing was written.
func (s *stream) Close() error {
	if s.raw != nil {
		_ = s.raw.Close()
	}
	s.raw, s.reader = nil, nil
	return nil
}

// explain puts a read error in the user's terms.
func explain(err error, compression string) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCutShort
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("its zstd window is above the limit of %d MiB; unpack it with zstd -d --long=31", maxZstdWindow>>20)
	case compression != "":
		return fmt.Errorf("its %s data is damaged (%w)", compression, withoutPath(err))
	}
	return withoutPath(err)
}

type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (c countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count.Add(int64(n))
	return n, err
}

// pump reads a source that may block in a goroutine of its own, so that Read
// can give up when the context ends or the source is quiet.
type pump struct {
	ctx    context.Context
	stop   context.CancelFunc
	chunks chan chunk
	held   chunk
	idle   *time.Timer
}

type chunk struct {
	data []byte
	err  error
}

func newPump(ctx context.Context, source io.ReadCloser) *pump {
	p := &pump{chunks: make(chan chunk), idle: time.NewTimer(idleAfter)}
	p.ctx, p.stop = context.WithCancel(ctx)
	go p.run(source)
	return p
}

func (p *pump) run(source io.ReadCloser) {
	defer source.Close()
	// Read takes a chunk only when it has used up the one before, so two buffers are enough.
	next, other := make([]byte, chunkSize), make([]byte, chunkSize)
	for {
		n, err := source.Read(next)
		select {
		case p.chunks <- chunk{next[:n], err}:
		case <-p.ctx.Done():
			return
		}
		if err != nil {
			return
		}
		next, other = other, next
	}
}

func (p *pump) Read(into []byte) (int, error) {
	if len(p.held.data) == 0 && p.held.err == nil {
		p.idle.Reset(idleAfter)
		select {
		case p.held = <-p.chunks:
		case <-p.idle.C:
			return 0, ErrIdle
		case <-p.ctx.Done():
			return 0, p.ctx.Err()
		}
	}
	if len(p.held.data) == 0 {
		return 0, p.held.err
	}
	n := copy(into, p.held.data)
	p.held.data = p.held.data[n:]
	return n, nil
}

// Close does not wait: the goroutine ends when its blocked read returns.
func (p *pump) Close() error {
	p.stop()
	return nil
}
