package intake

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// ErrSpool is wrapped by the errors of a [Spool] that come from the disk and not from what is being saved.
var ErrSpool = errors.New("cannot keep a copy in the temporary folder, which TMPDIR names")

// Spool keeps copies of what must be read twice, in a private folder and under names of its own. The zero value is ready to use.
type Spool struct {
	folder string
}

// Save copies r into a new file, and returns its path. If r fails, the file holds what came before.
func (s *Spool) Save(r io.Reader) (path string, err error) {
	if s.folder == "" {
		if s.folder, err = os.MkdirTemp("", "roce-pcap-"); err != nil {
			return "", fmt.Errorf("%w: %w", ErrSpool, bare(err))
		}
	}
	file, err := os.CreateTemp(s.folder, "")
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrSpool, bare(err))
	}
	_, err = io.Copy(file, r)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == file.Name() {
		err = fmt.Errorf("%w: %w", ErrSpool, pathErr.Err)
	}
	return file.Name(), err
}

// Close removes the copies.
func (s *Spool) Close() error {
	if s.folder == "" {
		return nil
	}
	return os.RemoveAll(s.folder)
}
