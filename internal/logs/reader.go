package logs

import (
	"bytes"
	"errors"
	"io"
	"net/netip"
	"slices"
)

const (
	// blockSize, in bytes, keeps a block in the processor's cache from one pass over it to the next.
	blockSize = 256 << 10
	// maxLine bounds, in bytes, what is parsed on either side of a mark.
	maxLine = 2048
	// maxMore is how many lines after a marked one are shown to its format: a dumped completion has four.
	maxMore = 4
	// maxEvents bounds the distinct events, at under 1 kB each. Past it, lines are counted, and only a new kind or status is kept.
	maxEvents = 50_000
	// maxHosts bounds what is remembered by host or process.
	maxHosts = 20_000
	// maxListed bounds the hosts that are named for one file.
	maxListed = 16
	// maxQuote bounds, in bytes, the line that an event keeps, and maxName its names.
	maxQuote = 400
	maxName  = 128
)

// format is one program's log.
type format struct {
	name string
	// marks are phrases, one of which each line worth parsing holds.
	marks []string
	// sign is a phrase of the program's ordinary lines, which shows a log with no errors to be its own.
	sign string
	// open returns the parser for one file.
	open func(*file) parser
}

// parser reads the marked lines of one format in one file.
type parser interface {
	// parse reports whether the line was the format's own.
	parse(*line) bool
	// end is called after the last line.
	end()
}

func allFormats() []format { return []format{nccl, ucx, perftest, spdk, kernel} }

// line is a line that holds a mark.
type line struct {
	text   string
	number int
	// more holds the lines that follow, up to the next marked or empty one. They are valid until parse returns.
	more [][]byte
}

// Reader gathers the [Digest] of any number of logs.
type Reader struct {
	Digest
	formats []format
	marks   *marks
	block   []byte
	latest  *file
	events  map[eventKey]*Event
	classes map[eventKey]bool // the kinds and statuses seen
	told    map[string]bool   // the settings seen, by host
}

// eventKey is what lines must share to be one event.
type eventKey struct {
	kind                       Kind
	status                     Status
	reason, host, file, device string
	local, peer, socket        netip.Addr
}

// NewReader returns a Reader that has read nothing.
func NewReader() *Reader {
	formats := allFormats()
	return &Reader{
		Digest:  Digest{Sockets: map[netip.Addr]string{}},
		formats: formats, marks: newMarks(formats), block: make([]byte, blockSize),
		events: map[eventKey]*Event{}, classes: map[eventKey]bool{}, told: map[string]bool{},
	}
}

// Read adds a UTF-8 text to the digest. It returns the programs whose lines it found, and none if the text is no log.
// What came before an error is kept.
func (r *Reader) Read(name string, in io.Reader) ([]string, error) {
	f := &file{Reader: r, name: name, number: 1, repeats: map[string]*Event{}, found: make([]bool, len(r.formats))}
	r.latest = f
	for _, format := range r.formats {
		f.parsers = append(f.parsers, format.open(f))
	}
	var err error
	for held := 0; err == nil; {
		n := held
		for n < len(r.block) && err == nil {
			var got int
			got, err = in.Read(r.block[n:])
			n += got
		}
		end := n
		if err == nil {
			end = wholeLines(r.block)
		}
		if f.blocks == 0 {
			f.oldMac = bytes.IndexByte(r.block[:n], '\n') < 0
		}
		f.scan(f.plain(r.block[:end]))
		held = copy(r.block, r.block[end:n])
	}
	f.deliver()
	var names []string
	for i, p := range f.parsers {
		if p.end(); f.found[i] {
			names = append(names, r.formats[i].name)
		}
	}
	if len(names) > 0 {
		r.Files++
		r.Lines += uint64(f.number - 1)
		if f.unended {
			r.Lines++
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}

// InLog reports whether the latest text, as far as it has been read, is a log.
func (r *Reader) InLog() bool { return slices.Contains(r.latest.found, true) }

// Hosts returns the first hosts that reported anything in the latest text.
func (r *Reader) Hosts() []string { return r.latest.hosts }
