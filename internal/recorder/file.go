package recorder

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

const (
	ownerOnly = 0o600
	// A pcapng block starts with its type and its length.
	blockHeadSize = 8
	packetBlock   = 6
)

// file is where one pcapng stream goes. It follows the blocks that get there,
// so that after a failed write it knows the last whole one. Write reports no
// error: the first is kept in fault, and the writer above stays fit to end the file.
type file struct {
	*os.File
	path    string
	regular bool
	fault   error

	size   int64  // of the whole blocks written
	frames uint64 // among them
	head   [blockHeadSize]byte
	part   int // bytes written of the block after those
}

// create opens a new file that only its owner may read. A pipe or a character device may already exist.
func create(path string, force bool) (*file, error) {
	if path == Stdout {
		info, err := os.Stdout.Stat()
		return &file{File: os.Stdout, path: "standard output", regular: err == nil && info.Mode().IsRegular()}, nil
	}
	if isStream(path) {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &file{File: f, path: path}, describe(path, err)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, ownerOnly)
	if err == nil {
		giveToSudoUser(f)
	} else if errors.Is(err, fs.ErrExist) && force {
		if f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, ownerOnly); err == nil {
			_ = f.Chmod(ownerOnly) // not every file system has modes
		}
	}
	return &file{File: f, path: path, regular: true}, describe(path, err)
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0
}

// giveToSudoUser lets whoever ran sudo read the capture without it.
func giveToSudoUser(f *os.File) {
	user, userErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	group, groupErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if os.Geteuid() == 0 && userErr == nil && groupErr == nil {
		_ = f.Chown(user, group) // root keeps the file where that is refused, as on NFS
	}
}

// describe names the file once, and the cause.
func describe(path string, err error) error {
	var pathErr *fs.PathError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s already exists; --force overwrites it", path)
	case errors.As(err, &pathErr):
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

func (f *file) Write(p []byte) (int, error) {
	if f.fault == nil {
		n, err := f.File.Write(p)
		f.follow(p[:n])
		f.fault = describe(f.path, err)
	}
	return len(p), nil
}

func (f *file) follow(p []byte) {
	for len(p) > 0 {
		if f.part < blockHeadSize {
			n := copy(f.head[f.part:], p)
			f.part, p = f.part+n, p[n:]
			continue
		}
		length := int(binary.LittleEndian.Uint32(f.head[4:]))
		n := min(length-f.part, len(p))
		f.part, p = f.part+n, p[n:]
		if f.part == length {
			f.size, f.part = f.size+int64(length), 0
			if binary.LittleEndian.Uint32(f.head[:]) == packetBlock {
				f.frames++
			}
		}
	}
}

// discard closes a file that holds no frame, and removes it if it is ours to remove.
func (f *file) discard() {
	_ = f.Close()
	if f.regular && f.File != os.Stdout {
		_ = os.Remove(f.path) // if it stays, it is merely empty
	}
}

// mend cuts off a block that was written in part, which also frees what
// reserve set aside. It reports whether more may be written.
func (f *file) mend() bool {
	if !f.regular || f.size+int64(f.part) == 0 { // a file opened for appending has no offset before its first write
		return f.fault == nil
	}
	end, err := f.Seek(-int64(f.part), io.SeekCurrent)
	if err != nil || f.Truncate(end) != nil {
		return f.fault == nil
	}
	f.part, f.fault = 0, nil
	return f.size > 0
}
