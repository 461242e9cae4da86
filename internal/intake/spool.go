package intake

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/roce-pcap/roce-pcap/internal/safefile"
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
			return "", fmt.Errorf("%w: %w", ErrSpool, safefile.Cause(err))
		}
	}
	file, err := os.CreateTemp(s.folder, "")
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrSpool, safefile.Cause(err))
	}
	_, err = io.Copy(file, r)
	err = cmp.Or(err, file.Close())
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == file.Name() {
		err = fmt.Errorf("%w: %w", ErrSpool, pathErr.Err)
	}
	return file.Name(), err
}

// Close removes the copies, if there are any.
func (s *Spool) Close() error { return os.RemoveAll(s.folder) }
