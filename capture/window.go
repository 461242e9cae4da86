package capture

import (
	"errors"
	"io"
)

// bufferSize, in bytes, is large enough to make system calls rare and small
// enough that what they copy is still in the core's cache when it is decoded.
const bufferSize = 128 << 10

// window is a read buffer whose contents are parsed in place.
type window struct {
	source io.Reader
	buffer []byte
	pos    int // buffer[pos:end] is unread
	end    int
	base   int64 // the stream offset of buffer[0]
	owed   int64 // bytes that skip has yet to discard
	err    error // what ended the source

	borrowed bool // the buffer is a caller's
	full     bool // and holds records of theirs, so nothing may move in it
}

// errFull says that reading on must wait for another buffer.
var errFull = errors.New("the buffer is in use")

func (w *window) unread() []byte { return w.buffer[w.pos:w.end] }

func (w *window) offset() int64 { return w.base + int64(w.pos) }

// peek returns the next n bytes, which the caller has checked against a limit.
// It gives io.EOF only if nothing at all is left. After ErrIdle it can be retried.
func (w *window) peek(n int) ([]byte, error) {
	if w.end-w.pos < n {
		if err := w.fill(n); err != nil {
			return nil, err
		}
	}
	return w.buffer[w.pos : w.pos+n], nil
}

// skip passes over n bytes, however many, without holding them. If they are
// not all there, the next peek says so.
func (w *window) skip(n int64) {
	held := min(n, int64(w.end-w.pos))
	w.pos += int(held)
	w.owed += n - held
}

func (w *window) fill(n int) error {
	for w.end-w.pos < n {
		if errors.Is(w.err, io.EOF) && (w.pos < w.end || w.owed > 0) {
			return io.ErrUnexpectedEOF
		}
		if w.err != nil {
			return w.err
		}
		if w.full {
			return errFull
		}
		if size := max(n, bufferSize); w.pos > 0 || size > len(w.buffer) {
			w.swap(w.buffer, size)
		}
		read, err := w.source.Read(w.buffer[w.end:])
		w.end += read
		owed := w.owed
		w.owed = 0
		w.skip(owed)
		if isPause(err) {
			return err
		}
		w.err = err
	}
	return nil
}

// swap moves what is unread to the start of a buffer, or of a new one if that has
// fewer than size bytes or too few for it. It returns the buffer that was in use.
func (w *window) swap(buffer []byte, size int) (old []byte) {
	old, unread := w.buffer, w.unread()
	if size = max(size, len(unread)); size > len(buffer) {
		buffer = make([]byte, size)
	}
	w.base += int64(w.pos)
	w.buffer, w.pos, w.end = buffer, 0, copy(buffer, unread)
	return old
}
