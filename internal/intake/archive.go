package intake

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/unpack"
)

const (
	// headSize, in bytes, is what a file is told by.
	headSize = 4096
	// maxMemberName bounds, in bytes, the name of an archive's member.
	maxMemberName = 512
)

// source is a stream whose kind is yet to be told.
type source struct {
	name  string
	path  string   // as in [Entry]
	file  *os.File // if the stream is a whole file as it is stored
	depth int
	// passed, if set, is told of the bytes that are read. Its error ends the stream.
	passed func(n int) error
}

// open takes one layer off a stream, or visits it if it has none.
func (w *Walker) open(s source, r io.Reader) {
	if s.depth > w.Limits.Depth {
		w.stop = fmt.Errorf("%s: over %d layers of archives and compression, which is the limit", s.name, w.Limits.Depth)
		return
	}
	if s.depth == len(w.buffers) {
		w.buffers = append(w.buffers, bufio.NewReaderSize(nil, 32<<10))
	}
	in := w.buffers[s.depth]
	in.Reset(&guarded{Reader: r, ctx: w.ctx, passed: s.passed})
	head, err := in.Peek(headSize)
	if len(head) == 0 {
		if errors.Is(err, io.EOF) {
			err = errors.New("the file is empty")
		}
		w.fail(s.name, err)
		return
	}
	// Nothing has been taken from in if it is not compressed: it is buffered already, and so only looked at.
	if unpacked, compression, err := unpack.Reader(in); err != nil {
		w.fail(s.name, err)
		return
	} else if compression != "" {
		inner := source{name: s.name, depth: s.depth + 1, passed: w.unpacked}
		if s.file != nil && (compression == "gzip" || compression == "zstd") {
			inner.path = s.path
		}
		w.open(inner, unpacked)
		return
	}
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("PK\x05\x06")):
		w.archive(s, "zip", func() error { return w.zip(s, in) })
	case len(head) > 262 && string(head[257:262]) == "ustar" && (head[262] == 0 || head[262] == ' ') && bytes.IndexByte(head[:257], 0) >= 0:
		w.archive(s, "tar", func() error { return w.tar(s, in) })
	default:
		w.visit(&Entry{Name: s.name, Path: s.path, Head: bytes.Clone(head), Content: in})
	}
}

// guarded reads a source until the context ends. It repeats an error, which a look at the head would otherwise use up.
type guarded struct {
	io.Reader
	ctx    context.Context
	passed func(n int) error // as in [source]
	err    error
}

func (r *guarded) Read(p []byte) (n int, err error) {
	if r.err = cmp.Or(r.err, r.ctx.Err()); r.err != nil {
		return 0, r.err
	}
	n, r.err = r.Reader.Read(p)
	if r.passed != nil {
		if refusal := r.passed(n); refusal != nil {
			n, r.err = 0, refusal
		}
	}
	return n, r.err
}

// archive reads one, and lists it as unread if it is damaged or holds nothing.
func (w *Walker) archive(s source, kind string, read func() error) {
	before := len(w.names)
	if err := read(); err != nil {
		w.fail(s.name, fmt.Errorf("the %s archive cannot be read to its end: %w", kind, Explain(err)))
	} else if len(w.names) == before {
		w.fail(s.name, fmt.Errorf("the %s archive holds no file", kind))
	}
}

func (s source) member(name string) source {
	name = path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))
	if len(name) > maxMemberName {
		name = "/..." + strings.ToValidUTF8(name[len(name)-maxMemberName:], "")
	}
	return source{name: s.name + name, depth: s.depth + 1}
}

var errLink = errors.New("a link or special file, which has no content in an archive")

func (w *Walker) tar(s source, in io.Reader) error {
	archive := tar.NewReader(in)
	for !w.stopped() {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// A compressed stream's checksum lies past the archive's end.
			_, err = io.Copy(io.Discard, io.LimitReader(in, 1<<20))
			return err
		} else if err != nil {
			return err
		}
		switch mode := header.FileInfo().Mode(); {
		case w.declare(uint64(max(header.Size, 0))) != nil:
		case mode.IsDir() || header.Typeflag == tar.TypeXGlobalHeader || isLitter(header.Name):
			w.count()
		case !mode.IsRegular() || header.Typeflag == tar.TypeLink:
			w.fail(s.member(header.Name).name, errLink)
		default:
			w.open(s.member(header.Name), archive)
		}
	}
	return nil
}

func (w *Walker) zip(s source, in io.Reader) error {
	file := s.file
	if file == nil { // a zip archive's directory is at its end
		saved, err := w.Spool.Save(in)
		if err == nil {
			file, err = os.Open(saved)
		}
		if err != nil {
			return err
		}
		defer os.Remove(saved)
		defer file.Close()
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return err
	}
	for _, member := range archive.File {
		if w.declare(member.UncompressedSize64) != nil {
			return nil
		}
	}
	for _, member := range archive.File {
		switch inner := s.member(member.Name); {
		case w.stopped():
			return nil
		case member.Mode().IsDir() || isLitter(member.Name):
			w.count()
		case !member.Mode().IsRegular():
			w.fail(inner.name, errLink)
		case member.Flags&1 != 0:
			w.fail(inner.name, errors.New("it is encrypted; unpack the archive first"))
		default:
			content, err := member.Open()
			if err != nil {
				w.fail(inner.name, err)
				continue
			}
			w.open(inner, content)
			_ = content.Close() // it was only read
		}
	}
	return nil
}
