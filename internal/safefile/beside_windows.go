package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// beside does without renameio, which does not build for Windows.
func beside(path string, _ fs.FileMode) (*File, error) {
	pending, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	commit := func() error {
		if err := errors.Join(pending.Sync(), pending.Close()); err != nil {
			return err
		}
		return os.Rename(pending.Name(), path)
	}
	return &File{Writer: pending, commit: commit, discard: func() error { return errors.Join(pending.Close(), os.Remove(pending.Name())) }}, err
}
