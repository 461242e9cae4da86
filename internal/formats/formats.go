// Package formats reads what people save from hosts and switches, and recognises each kind of output by its content.
//
// A file is cleaned of what terminals, editors and mail add (text.go), dealt out to the hosts that it
// speaks for (hosts.go), and then read line by line (parser.go). Each [Format] in the list (list.go) takes its own lines.
package formats

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/settings"
	"github.com/roce-pcap/roce-pcap/internal/unpack"
)

const (
	// MaxSize bounds a dump in bytes, after decompression. A host with 16 NICs makes about 3 MB.
	MaxSize = 64 << 20
	// MaxReadings bounds the distinct counters in one dump.
	MaxReadings = 500_000
	// MaxLines bounds its lines.
	MaxLines = 4_000_000
	// maxName bounds, in bytes, all that names one counter. A longer one is left out, with a note.
	maxName = 1024
)

// Kind is what a format yields.
type Kind string

// The kinds.
const (
	Counters Kind = "counters"
	Settings Kind = "settings"
)

// Format is the output of one command or program.
type Format struct {
	Name string
	Kind Kind
	// Detect reports whether a cleaned and trimmed line opens the format's output. It sees every line, so it must be cheap.
	Detect func(p *parser, text string) bool
	// Parse makes a reader. That is given the opening line and each later one, until a command
	// or another format's output begins.
	Parse func(p *parser) reader
	// JSON reads one object of a JSON document, and reports whether the object was its own.
	JSON func(p *parser, o object) bool
}

// reader reads one cleaned and trimmed line, and reports whether the line was its own.
type reader = func(text string) bool

// opening makes a Detect of the phrases that an output may start with.
func opening(phrases ...string) func(*parser, string) bool {
	return func(_ *parser, text string) bool { return opensWith(text, phrases...) }
}

// matching makes a Detect of a pattern, which is tried only on the lines that hold hint.
func matching(hint string, pattern *regexp.Regexp) func(*parser, string) bool {
	return func(_ *parser, text string) bool { return strings.Contains(text, hint) && pattern.MatchString(text) }
}

// File is all that one file holds.
type File struct {
	Name string
	// Formats are those that took a line, in the order met.
	Formats []*Format
	// Dumps has the counters of each host.
	Dumps    []counters.Dump
	Settings []settings.Setting
	// SettingsOmitted counts those past the limit.
	SettingsOmitted int
}

func (f *File) note(format *Format) {
	if !slices.Contains(f.Formats, format) {
		f.Formats = append(f.Formats, format)
	}
}

// ErrUnknown is the error for text in which no format finds anything.
var ErrUnknown = errors.New("no counters or settings of a known format")

// ReadDumps reads the counters in a file, which may be compressed. It returns a dump for each host there.
func ReadDumps(path string) ([]counters.Dump, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; save the counters in it with 'grep -r . %[1]s > FILE'", path)
	}
	data, err := readBounded(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return ParseDumps(path, data)
}

func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("over %d MiB, which is too large for a counter dump", MaxSize>>20)
	}
	return data, err
}

// ParseDumps is [ReadDumps] for a file in memory. name is for messages and evidence.
func ParseDumps(name string, data []byte) ([]counters.Dump, error) {
	unpacked, compression, err := unpack.Reader(bytes.NewReader(data))
	if err == nil && compression != "" {
		data, err = readBounded(unpacked)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if isCapture(data) {
		return nil, fmt.Errorf("%s: this is a packet capture, not a counter dump; 'analyze' reads it, with any snapshots stored in it", name)
	}
	file := &File{Name: name}
	if err := file.read(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if len(file.Dumps) == 0 {
		return nil, fmt.Errorf("%s: no counters found; the formats read are %s", name, Names(Counters))
	}
	return file.Dumps, nil
}

// Parse reads the counters and settings in a text that may be anything. Its errors name the file.
// A bare list of names and values counts only if it holds a counter of known meaning.
func Parse(name string, data []byte) (*File, error) {
	file := &File{Name: name}
	if err := file.read(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	isCounters := func(format *Format) bool { return format.Kind == Counters }
	if !slices.ContainsFunc(file.Formats, func(format *Format) bool { return isCounters(format) && format != namedValues }) {
		file.Dumps = slices.DeleteFunc(file.Dumps, func(d counters.Dump) bool { return !d.Known() })
	}
	if len(file.Dumps) == 0 {
		file.Formats = slices.DeleteFunc(file.Formats, isCounters)
	}
	if len(file.Formats) == 0 {
		return nil, fmt.Errorf("%s: %w", name, ErrUnknown)
	}
	return file, nil
}

var errTooLong = fmt.Errorf("over %s lines, which is too long for a counter dump", human.Number(MaxLines))

func (f *File) read(data []byte) error {
	text, err := io.ReadAll(Decode(bytes.NewReader(data)))
	if err != nil {
		return err
	}
	if max(bytes.Count(text, []byte("\n")), bytes.Count(text, []byte("\r"))) > MaxLines {
		return errTooLong
	}
	lines := cleanLines(text)
	all := &collection{byHost: map[string]*collector{}, silent: silentHosts(lines)}
	scout := &parser{file: f, formats: list, all: all, out: &collector{}}
	read := 0
	for _, part := range splitHosts(lines, func(text string) bool { return scout.detect(text) != nil }) {
		for _, host := range expandHosts(part.host) {
			if read += len(part.lines); read > 2*MaxLines {
				return errTooLong
			}
			p := parser{file: f, formats: list, all: all, out: all.host(host), lines: part.lines}
			if err := p.run(); err != nil {
				return err
			}
			if last := p.lastReading(); last != nil && last.Line == lines[len(lines)-1].number {
				p.out.Unterminated = !bytes.ContainsAny(text[len(text)-1:], "\r\n ")
			}
		}
	}
	f.Dumps = all.dumps(f.Name)
	return nil
}

func isCapture(data []byte) bool {
	magics := []string{"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d"}
	isPcapng := len(data) > 12 && string(data[:4]) == "\n\r\r\n" && (data[8] == 0x4d || data[8] == 0x1a)
	return isPcapng || len(data) > 4 && slices.Contains(magics, string(data[:4]))
}
