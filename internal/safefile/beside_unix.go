//go:build !windows

package safefile

import (
	"io/fs"
	"path/filepath"

	"github.com/google/renameio/v2"
)

func beside(path string, mode fs.FileMode) (*File, error) {
	folder, _ := filepath.Split(path)
	options := []renameio.Option{renameio.WithTempDir(folder + "."), renameio.WithPermissions(mode)}
	if mode != Private {
		options = append(options, renameio.WithExistingPermissions())
	}
	pending, err := renameio.NewPendingFile(path, options...)
	return &File{Writer: pending, commit: pending.CloseAtomicallyReplace, discard: pending.Cleanup}, err
}
