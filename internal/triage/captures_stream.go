package triage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

// mostKept is how much of a stream is kept in memory, in case it turns out to hold several points.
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
	// copy holds all of it, once it is saved.
	copy *os.File

	mutex  sync.Mutex // held while reading
	in     *os.File
	kept   []io.Reader
	size   int
	saving bool
}

// streamOf returns nil for a name that is no stream.
func streamOf(name string, paths map[string]string) *captureStream {
	path := cmp.Or(paths[name], name)
	if path == "-" {
		return &captureStream{name: "standard input", path: path, in: os.Stdin}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() || info.IsDir() {
		return nil
	}
	return &captureStream{name: name, path: path}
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
	if s.size = min(s.size+n, mostKept+1); s.size > mostKept {
		s.fate.CompareAndSwap(keeping, letGo)
	}
	if s.fate.Load() == letGo {
		s.kept = nil
	} else {
		s.kept = append(s.kept, bytes.NewReader(bytes.Clone(b[:n])))
	}
	return n, err
}

// save copies the whole stream to a temporary file, until it ends or ctx does.
func (s *captureStream) save(ctx context.Context) (err error) {
	if s.copy != nil {
		return nil
	}
	if s.copy, err = os.CreateTemp("", "roce-pcap-*"); err != nil {
		return fmt.Errorf("%s must be copied to be read twice: %w", s.name, err)
	}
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
	if err := s.open(); err != nil {
		return err
	}
	// Hiding the files' types keeps the copy from a system call that would hold the copy's lock while it waits.
	_, err := io.Copy(struct{ io.Writer }{s.copy}, io.MultiReader(append(s.kept, struct{ io.Reader }{s.in})...))
	s.kept = nil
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
