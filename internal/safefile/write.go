// Package safefile writes outputs so that a failure leaves the old file whole, and spares files that cannot be made again.
package safefile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The modes of a new file, before the umask. A Private file also loses any wider mode that the old one had.
const (
	Shared  fs.FileMode = 0o666
	Private fs.FileMode = 0o600
)

// File is an output being written beside its target. A pipe or device is written directly.
type File struct {
	io.Writer
	path            string
	commit, discard func() error
}

// Create starts an output. Nothing shows at path before [File.Commit].
func Create(path string, mode fs.FileMode) (*File, error) {
	f, err := create(path, mode)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be written: %w", path, Cause(err))
	}
	f.path = path
	return f, nil
}

func create(path string, mode fs.FileMode) (*File, error) {
	if IsStream(path) {
		direct, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		return &File{Writer: direct, commit: direct.Close, discard: direct.Close}, err
	}
	// A rename would get past a file's own mode, and replace a link.
	if old, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		old.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for target, err := os.Readlink(path); err == nil; target, err = os.Readlink(path) {
		if !filepath.IsAbs(target) {
			folder, _ := filepath.Split(path)
			target = folder + target
		}
		path = target
	}
	return beside(path, mode)
}

// IsStream reports whether path is a pipe, a device, or an open descriptor by name.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	descriptor := path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
	return err == nil && !info.IsDir() && (descriptor || !info.Mode().IsRegular())
}

// Commit puts the output in its place, unless failure is not nil: then the old file stays, and the error names it.
func (f *File) Commit(failure error) error {
	if failure == nil {
		failure = f.commit()
	}
	if failure != nil {
		f.Discard()
		return fmt.Errorf("writing %s: %w", f.path, Cause(failure))
	}
	return nil
}

// Discard drops the output, and leaves the old file.
func (f *File) Discard() { _ = f.discard() }

// Write makes the file at path from what write gives it.
func Write(path string, mode fs.FileMode, write func(io.Writer) error) error {
	f, err := Create(path, mode)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(f)
	return f.Commit(cmp.Or(write(buffered), buffered.Flush()))
}

// Cause drops the operation and the path, for a message that names the file itself.
func Cause(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
