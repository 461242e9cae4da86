// Package intake opens files, folders, archives and standard input, and hands on each file in them, decompressed.
//
// Archives are read as streams. No name in one is ever used as a path.
package intake

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// Entry is one file, wherever it was found.
type Entry struct {
	// Name is its path. That of an archive's member is the archive's, a slash and its own. No two entries have the same.
	Name string
	// Path is set if it can be opened again there, as it is or through gzip or zstd.
	Path string
	// Head is the start of its content, and Content all of it. Both are valid until the visit ends.
	Head    []byte
	Content io.Reader
	// Err says why it cannot be read. There is then no content.
	Err error
}

// Walker reads a command's inputs.
type Walker struct {
	Limits Limits
	// Stdin is read for the name "-", and listed as StdinName.
	Stdin     io.Reader
	StdinName string
	// Skip, if set, is a file that is passed over in folders: the command's own output.
	Skip fs.FileInfo
	// Spool keeps the zip archives that are not files of their own.
	Spool *Spool
	// Visit is given each entry. Its error ends the walk.
	Visit func(*Entry) error

	// Files lists the files on disk that were opened.
	Files []string

	ctx     context.Context
	entries int
	names   map[string]int
	opened  map[fileLook][]fs.FileInfo
	buffers []*bufio.Reader // by depth
	outer   *outerFile
	stop    error
}

// fileLook spares comparing every file with every other.
type fileLook struct{ size, modified int64 }

// Walk visits all that names hold. A name that does not exist is an error, as is an input past a limit.
func (w *Walker) Walk(ctx context.Context, names []string) error {
	w.ctx, w.names, w.opened = ctx, map[string]int{}, map[fileLook][]fs.FileInfo{}
	for _, name := range names {
		if _, err := os.Stat(name); err != nil && name != "-" {
			return fmt.Errorf("%s: %w", name, safefile.Cause(err))
		}
	}
	for i, name := range names {
		info, err := os.Stat(name)
		switch {
		case name == "-" && slices.Index(names, name) < i:
		case name == "-":
			w.pipe(w.StdinName, func() (io.ReadCloser, error) { return io.NopCloser(w.Stdin), nil })
		case err != nil:
			w.fail(name, err)
		case info.IsDir():
			w.folder(name)
		case info.Mode().IsRegular():
			w.file(name, info)
		default:
			w.pipe(name, func() (io.ReadCloser, error) { return os.Open(name) })
		}
	}
	if w.stop == nil {
		return ctx.Err()
	}
	return w.stop
}

// isLitter reports whether a name is one of those that file managers and version control leave about.
func isLitter(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, "._") || slices.Contains([]string{".DS_Store", "__MACOSX", "Thumbs.db", ".git"}, part)
	})
}

func (w *Walker) folder(root string) {
	before := w.entries
	// The separator makes the walk follow root if it is a link. The callback's only errors steer the walk.
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case w.stopped():
			return fs.SkipAll
		case err != nil:
			w.fail(path, err)
			return nil
		case isLitter(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case isLitter(entry.Name()) || entry.IsDir():
			return nil
		}
		switch info, err := os.Stat(path); {
		case err != nil:
			w.fail(path, err)
		case info.IsDir():
			w.fail(path, errors.New("a link to a folder, which is followed only if it is named"))
		case !info.Mode().IsRegular():
			w.fail(path, errors.New("a pipe, socket or device, which is read only if it is named"))
		case w.Skip == nil || !os.SameFile(info, w.Skip):
			w.file(path, info)
		}
		return nil
	})
	if w.entries == before && len(w.Files) == 0 {
		w.fail(root, errors.New("the folder holds no file"))
	}
}

// file reads a regular file, unless it has been read under another name.
func (w *Walker) file(name string, info fs.FileInfo) {
	look := fileLook{info.Size(), info.ModTime().UnixNano()}
	if w.stopped() || slices.ContainsFunc(w.opened[look], func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return
	}
	if len(w.opened[look]) < maxLookalikes {
		w.opened[look] = append(w.opened[look], info)
	}
	file, err := os.Open(name)
	if err != nil {
		w.fail(name, err)
		return
	}
	defer file.Close()
	w.Files = append(w.Files, name)
	w.outer = &outerFile{name: name, stored: info.Size(), sized: true}
	w.open(source{name: name, path: name, file: file}, file)
}

// maxLookalikes bounds the files of one size and time that each further one is compared with.
const maxLookalikes = 256

// pipe reads what may block for ever, in such a way that the context ends the wait.
func (w *Walker) pipe(name string, open func() (io.ReadCloser, error)) {
	if w.stopped() {
		return
	}
	from, to := io.Pipe()
	defer from.Close()
	defer context.AfterFunc(w.ctx, func() { to.CloseWithError(w.ctx.Err()) })()
	go func() {
		in, err := open()
		if err == nil {
			_, err = io.CopyBuffer(to, struct{ io.Reader }{in}, make([]byte, 256<<10))
			_ = in.Close() // it was only read
		}
		to.CloseWithError(err)
	}()
	w.outer = &outerFile{name: name}
	w.open(source{name: name, passed: func(n int) error { w.outer.stored += int64(n); return nil }}, from)
}

func (w *Walker) stopped() bool { return w.stop != nil || w.ctx.Err() != nil }

func (w *Walker) fail(name string, err error) { w.visit(&Entry{Name: name, Err: Explain(err)}) }

func (w *Walker) visit(e *Entry) {
	if !w.count() {
		return
	}
	for base := e.Name; w.names[e.Name] > 0; { // an archive may hold one name twice
		w.names[base]++
		e.Name = base + " (" + strconv.Itoa(w.names[base]) + ")"
	}
	w.names[e.Name] = 1
	if err := w.Visit(e); w.stop == nil {
		w.stop = err
	}
}

// count counts one more file or member, and reports whether the walk goes on.
func (w *Walker) count() bool {
	if w.entries++; w.entries > w.Limits.Files && w.stop == nil {
		w.stop = fmt.Errorf("the inputs hold over %s, which is the limit; name those that concern the fault", human.Count(w.Limits.Files, "file"))
	}
	return !w.stopped()
}

// Explain puts an error from reading an entry in the user's terms.
func Explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short")
	}
	return safefile.Cause(err)
}
