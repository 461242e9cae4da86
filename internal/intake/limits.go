package intake

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Limits keep a damaged or hostile archive from taking the machine's time and disk.
type Limits struct {
	// Files bounds the files and members of all inputs together.
	Files int
	// Depth bounds the layers of archive and compression around a file. A .tar.gz is two.
	Depth int
	// Bytes bounds what one file may unpack to. Past Free bytes, so does Ratio times its own size.
	Bytes, Free, Ratio int64
}

// DefaultLimits leave room for a sosreport, and for logs, which compress a few hundred times at best.
func DefaultLimits() Limits {
	return Limits{Files: 100_000, Depth: 8, Bytes: 64e9, Free: 2e9, Ratio: 500}
}

// outerFile is the file or pipe that is being read.
type outerFile struct {
	name   string
	stored int64 // its size if sized, and else what has been read of it
	sized  bool
	// unpacked counts what has been decompressed, and declared adds up the sizes that archives give their members.
	unpacked, declared int64
}

// unpacked counts decompressed bytes.
func (w *Walker) unpacked(n int) error {
	w.outer.unpacked += int64(n)
	return w.check(w.outer.unpacked, true)
}

// declare refuses a member by its stated size, before any of it is read.
func (w *Walker) declare(size uint64) error {
	w.outer.declared += int64(min(size, uint64(w.Limits.Bytes)+1))
	return w.check(w.outer.declared, w.outer.sized)
}

func (w *Walker) check(bytes int64, byRatio bool) error {
	switch l := w.Limits; {
	case w.stop != nil:
	case bytes > l.Bytes:
		w.stop = fmt.Errorf("%s: it unpacks to over %s, which is the limit; unpack it yourself and name the files", w.outer.name, human.Bytes(l.Bytes))
	case byRatio && bytes > l.Free && bytes/l.Ratio > w.outer.stored:
		w.stop = fmt.Errorf("%s: it unpacks to over %s and over %d times its size, which is the limit; if it is sound, unpack it yourself",
			w.outer.name, human.Bytes(l.Free), l.Ratio)
	}
	return w.stop
}
