package recorder

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

const (
	ownerOnly = 0o600
	// writeSize is what is handed to the kernel at once: large enough to make
	// the call cheap, and small enough to stay in the processor's cache.
	writeSize = 64 << 10

	// A pcapng block starts with its type and its length, and ends with its length.
	blockHeadSize  = 8
	packetBlock    = 6
	packetHeadSize = 28
)

// file is where one pcapng stream goes. It is written in whole blocks, so SIGKILL
// finds it whole, and after a failed write it knows the last block that got there.
// The first error is kept in fault, and what is written after that is lost.
type file struct {
	*os.File
	path    string
	regular bool
	fault   error

	buffer   []byte
	buffered uint64 // frames in the buffer
	size     int64  // of the whole blocks written
	frames   uint64 // among them
	part     int    // bytes written of the block after those
}

// create opens a new file that only its owner may read. A pipe or a character device may already exist.
func create(path string) (*file, error) {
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
	}
	return &file{File: f, path: path, regular: true}, describe(path, err)
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && path != Stdout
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
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s already exists; --force overwrites it", path)
	}
	return fmt.Errorf("cannot write %s: %w", path, safefile.Cause(err))
}

// Write takes one whole block, as a [capture.Writer] gives them.
func (f *file) Write(block []byte) (int, error) {
	f.buffer = append(f.buffer, block...)
	f.added(binary.LittleEndian.Uint32(block))
	return len(block), nil
}

func packetSize(r *capture.Record) int { return packetHeadSize + (len(r.Data)+3)&^3 + 4 }

// writePacket writes what [capture.Writer.WritePacket] would for a frame with no
// options, but builds it in place. The live benchmark misses its target without that.
func (f *file) writePacket(r *capture.Record) {
	start, size := len(f.buffer), packetSize(r)
	f.buffer = slices.Grow(f.buffer, size)[:start+size]
	block, order := f.buffer[start:], binary.LittleEndian
	order.PutUint64(block[size-8:], uint64(size)<<32) // zeroes the padding too
	head := (*[packetHeadSize]byte)(block)
	order.PutUint32(head[0:], packetBlock)
	order.PutUint32(head[4:], uint32(size))
	order.PutUint32(head[8:], 0) // the interface
	order.PutUint32(head[12:], uint32(r.Time>>32))
	order.PutUint32(head[16:], uint32(r.Time))
	order.PutUint32(head[20:], uint32(len(r.Data)))
	order.PutUint32(head[24:], r.Length)
	copy(block[packetHeadSize:], r.Data)
	f.added(packetBlock)
}

func (f *file) added(kind uint32) {
	if kind == packetBlock {
		f.buffered++
	}
	if len(f.buffer) >= writeSize {
		f.flush()
	}
}

func (f *file) flush() {
	if f.fault == nil && len(f.buffer) > 0 {
		if n, err := f.File.Write(f.buffer); err == nil {
			f.size, f.frames = f.size+int64(n), f.frames+f.buffered
		} else {
			f.fault = describe(f.path, err)
			f.salvage(f.buffer[:n])
		}
	}
	f.buffer, f.buffered = f.buffer[:0], 0
}

// salvage counts the whole blocks in what a failed write got through.
func (f *file) salvage(written []byte) {
	for len(written) >= blockHeadSize {
		size := int(binary.LittleEndian.Uint32(written[4:]))
		if size > len(written) {
			break
		}
		if binary.LittleEndian.Uint32(written) == packetBlock {
			f.frames++
		}
		f.size, written = f.size+int64(size), written[size:]
	}
	f.part = len(written)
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
