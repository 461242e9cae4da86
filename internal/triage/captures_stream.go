package triage

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/roce-pcap/roce-pcap/internal/intake"
)

// mostKept is how much of a stream is kept in a temporary file, in case it turns out to hold several points.
const mostKept = 32 << 20

// What has been read of a stream is either let go at the limit, or held for a second reading.
const (
	keeping = iota
	letGo
	holding
)

// captureStream is a capture that can be read only once: standard input or a pipe.
type captureStream struct {
	name, path string
	fate       atomic.Int32 // of what is kept
	// copy holds what is kept, and all of it once it is saved. It is nil if it could not be made.
	copy  *os.File
	saved bool

	mutex   sync.Mutex // held while reading
	in      *os.File
	size    int
	saving  bool
	copyErr error
}

// streamOf returns nil for a name that is no stream.
func streamOf(name string, paths map[string]string) *captureStream {
	s := &captureStream{name: name, path: cmp.Or(paths[name], name)}
	if !intake.ReadsOnce(s.path) {
		return nil
	}
	if s.path == "-" {
		s.name, s.in = "standard input", os.Stdin
	}
	s.copy, s.copyErr = os.CreateTemp("", "roce-pcap-*")
	return s
}

// open waits, as a pipe may, for its writer.
func (s *captureStream) open() (err error) {
	if s.in == nil {
		s.in, err = os.Open(s.path)
	}
	return err
}

// Read keeps what it reads, up to the limit.
func (s *captureStream) Read(b []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.saving {
		return 0, io.EOF
	}
	if err := s.open(); err != nil {
		return 0, err
	}
	n, err := s.in.Read(b)
	if s.size = min(s.size+n, mostKept+1); s.size > mostKept && s.fate.CompareAndSwap(keeping, letGo) {
		_ = s.copy.Truncate(0) // only to free the space
	}
	if s.fate.Load() != letGo && s.copyErr == nil {
		_, s.copyErr = s.copy.Write(b[:n])
	}
	return n, err
}

// save copies the whole stream to a temporary file, until it ends or ctx does.
func (s *captureStream) save(ctx context.Context) (err error) {
	if s.saved {
		return nil
	} else if s.copy == nil {
		return fmt.Errorf("%s must be copied to be read twice: %w", s.name, s.copyErr)
	}
	s.saved = true
	copied := make(chan error, 1)
	go func() { copied <- s.fill() }()
	select {
	case err = <-copied:
	case <-ctx.Done(): // the reader may never wake, so what it has written is taken
	}
	if err != nil {
		return fmt.Errorf("copying %s to read it twice: %w", s.name, err)
	}
	return nil
}

func (s *captureStream) fill() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.saving = true
	if err := cmp.Or(s.copyErr, s.open()); err != nil {
		return err
	}
	// Hiding the files' types keeps the copy from a system call that would hold the copy's lock while it waits.
	_, err := io.Copy(struct{ io.Writer }{s.copy}, struct{ io.Reader }{s.in})
	return err
}

func (s *captureStream) close() {
	if s.copy != nil {
		s.copy.Close()
		_ = os.Remove(s.copy.Name())
	}
	if s.mutex.TryLock() { // or else a read still waits, and the program's end closes it
		defer s.mutex.Unlock()
		if s.saving = true; s.in != nil && s.path != "-" {
			s.in.Close()
		}
	}
}
