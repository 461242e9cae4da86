package logs

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// wholeLines returns the length of the complete lines in a full block. A progress bar ends its lines with carriage returns.
func wholeLines(block []byte) int {
	half := len(block) / 2
	for _, end := range []byte("\n\r ") {
		if bytes.IndexByte(block[half:], end) >= 0 { // a search forwards is many times as quick to fail
			return bytes.LastIndexByte(block, end) + 1
		}
	}
	return len(block)
}

// plain takes colour codes and no-break spaces, which may lie inside a mark, out of a block in place.
func (f *file) plain(block []byte) []byte {
	if f.oldMac {
		block = replace(block, '\r', "\n", func([]byte) int { return 1 })
	}
	block = replace(block, 0x1b, "", func(rest []byte) int {
		for i := 2; i < min(len(rest), 32) && rest[1] == '['; i++ {
			if c := rest[i]; c >= '@' && c <= '~' {
				return i + 1
			} else if c < ' ' {
				break
			}
		}
		return 0
	})
	return replace(block, 0xc2, " ", func(rest []byte) int {
		if bytes.HasPrefix(rest, []byte("\u00a0")) {
			return 2
		}
		return 0
	})
}

// replace puts with in the place of each sequence that starts with first and to which length gives a length.
func replace(block []byte, first byte, with string, length func(rest []byte) int) []byte {
	at := bytes.IndexByte(block, first)
	if at < 0 {
		return block
	}
	out, rest := block[:at], block[at:]
	for len(rest) > 0 {
		if n := length(rest); n > 0 {
			out, rest = append(out, with...), rest[n:]
		} else {
			out, rest = append(out, first), rest[1:]
		}
		if at = bytes.IndexByte(rest, first); at < 0 {
			at = len(rest)
		}
		out, rest = append(out, rest[:at]...), rest[at:]
	}
	return out
}

// file is the state of reading one log.
type file struct {
	*Reader
	name    string
	parsers []parser
	found   []bool // by format
	hosts   []string
	repeats map[string]*Event
	number  int  // of the line being scanned
	unended bool // the last line has no newline
	blocks  int
	oldMac  bool   // carriage returns alone end its lines
	prompt  string // the host of the last shell prompt

	// held is the last marked line, which waits for those that follow it.
	held       line
	heldFormat int
	heldOpen   bool // more lines may yet be added
}

func (f *file) scan(block []byte) {
	if len(block) == 0 {
		return
	}
	f.blocks++
	f.unended = block[len(block)-1] != '\n'
	for i, format := range f.formats {
		// Once a file is known for a log, a second program's sign is not worth a pass over every block.
		if format.sign != "" && (f.blocks == 1 || i == 0 && !f.InLog()) {
			f.found[i] = f.found[i] || bytes.Contains(block, []byte(format.sign))
		}
	}
	for len(block) > 0 {
		at, format := f.marks.find(block)
		if at < 0 {
			f.skip(block)
			break
		}
		start, end := lineAround(block, at)
		f.skip(block[:start])
		f.deliver()
		if e := f.repeats[string(unstamped(block[start:end]))]; e != nil {
			e.Count++
		} else {
			f.held, f.heldFormat, f.heldOpen = line{text: string(block[start:end]), number: f.number, more: f.held.more[:0]}, format, true
		}
		for end < len(block) && block[end] == '\r' {
			end++
		}
		if end < len(block) && block[end] == '\n' {
			end++
			f.number++
		}
		block = block[end:]
	}
	for i := range f.held.more { // the block is about to be filled again
		f.held.more[i] = bytes.Clone(f.held.more[i])
	}
}

// unstamped returns a line without a timestamp of NCCL's kind at its start.
func unstamped[T string | []byte](line T) T {
	const length = len("[2026-01-31 02:00:00]")
	if len(line) > length && line[0] == '[' && line[5] == '-' && line[length-1] == ']' {
		return line[length:]
	}
	return line
}

// expectRepeats lets the lines that are the same as l, but for their time, be counted as e without being parsed.
func (f *file) expectRepeats(l *line, e *Event) {
	if e != nil && len(l.more) == 0 && len(f.repeats) < maxHosts && len(l.text) <= maxQuote {
		f.repeats[unstamped(l.text)] = e
	}
}

// lineAround returns the bounds of the line that holds block[at], without its ending.
func lineAround(block []byte, at int) (start, end int) {
	start, end = max(at-maxLine, 0), min(at+maxLine, len(block))
	if i := bytes.IndexByte(block[at:end], '\n'); i >= 0 {
		end = at + i
	}
	if bytes.IndexByte(block[start:at], '\n') >= 0 {
		start += bytes.LastIndexByte(block[start:at], '\n') + 1
	}
	if bytes.IndexByte(block[start:end], '\r') >= 0 {
		start += bytes.LastIndexByte(block[start:at], '\r') + 1
		if i := bytes.IndexByte(block[at:end], '\r'); i >= 0 {
			end = at + i
		}
	}
	return start, end
}

// skip passes over lines that hold no mark.
func (f *file) skip(text []byte) {
	if len(text) == 0 {
		return
	}
	f.number += bytes.Count(text, []byte("\n"))
	for rest := text; f.heldOpen && len(rest) > 0; {
		var next []byte
		next, rest, _ = bytes.Cut(rest, []byte("\n"))
		next = bytes.TrimRight(next[:min(len(next), maxLine)], "\r")
		if f.heldOpen = len(next) > 0 && len(f.held.more) < maxMore && !bytes.Contains(next, []byte(nccl.sign)); f.heldOpen {
			f.held.more = append(f.held.more, next)
		}
	}
	// Prompts are in what people paste, which is short.
	if f.blocks == 1 && bytes.IndexByte(text, '@') >= 0 {
		f.deliver()
		for l := range bytes.Lines(text) {
			if bytes.IndexByte(l[:min(len(l), 48)], '@') < 0 {
				continue
			}
			if m := prompt.FindSubmatch(l); m != nil {
				f.prompt = cmp.Or(string(m[2]), string(m[1]))
			}
		}
	}
}

// deliver parses the held line: as the format whose mark was found, else as any other that has a mark in it.
func (f *file) deliver() {
	l := &f.held
	if l.text == "" {
		return
	}
	l.text = strings.ReplaceAll(l.text, "\t", " ")
	took := f.parsers[f.heldFormat].parse(l)
	f.found[f.heldFormat] = f.found[f.heldFormat] || took
	for i := 0; !took && i < len(f.parsers); i++ {
		if took = i != f.heldFormat && containsAny(l.text, f.formats[i].marks...) && f.parsers[i].parse(l); took {
			f.found[i] = true
		}
	}
	l.text, l.more, f.heldOpen = "", l.more[:0], false
}

// terminalWidths are the usual ones, in columns.
var terminalWidths = []int{80, 100, 120, 132, 160, 200}

// joined returns the line with those that follow it, which may be its wrapped end.
func (l *line) joined() string {
	text, last := l.text, len(l.text)
	for _, next := range l.more {
		// A terminal wraps in mid-word, at its width; mail wraps at a space, and may quote.
		// A whole line can be as long as a wide terminal, and the next one must not add digits to its address.
		if slices.Contains(terminalWidths, last) && (last < 160 || len(text) > last || !isDigit(text[len(text)-1])) {
			text += string(next)
		} else {
			text += " " + strings.TrimLeft(string(next), "> \t")
		}
		last = len(next)
	}
	return text
}

// host returns who printed a line that does not say so itself.
func (f *file) host(l *line) string { return cmp.Or(prefixHost(l.text), f.prompt) }

// end serves the parsers that hold nothing back.
func (*file) end() {}

// add counts a line as an event, which it returns; nil if there is no room for it.
func (f *file) add(l *line, e *Event) *Event {
	if e.Kind == Completion && e.Status == Flushed {
		e.Kind = Consequence
	}
	if e.Host != "" && len(f.hosts) < maxListed && !slices.Contains(f.hosts, e.Host) {
		f.hosts = append(f.hosts, clip(e.Host, maxName))
	}
	key := eventKey{e.Kind, e.Status, e.Reason, e.Host, "", e.Device, e.Local, e.Peer, e.Socket}
	if e.Host == "" {
		key.file = f.name
	}
	if known := f.events[key]; known != nil {
		known.Count++
		return known
	}
	class := eventKey{kind: e.Kind, status: e.Status}
	if len(f.Events) >= maxEvents && f.classes[class] {
		f.Omitted++
		return nil
	}
	kept := *e
	kept.Reason, kept.Host, kept.Device = clip(e.Reason, maxName), clip(e.Host, maxName), clip(e.Device, maxName)
	kept.File, kept.Line, kept.Quote, kept.Time, kept.Count = f.name, l.number, clip(l.text, maxQuote), timeOf(l.text), 1
	key.reason, key.host, key.device = kept.Reason, kept.Host, kept.Device // not parts of the line, which would stay in memory
	if known := f.events[key]; known != nil {
		known.Count++
		return known
	}
	f.events[key], f.classes[class], f.Events = &kept, true, append(f.Events, &kept)
	return &kept
}

// clip returns a copy of text, of at most about n bytes.
func clip(text string, n int) string {
	if text = strings.TrimSpace(text); len(text) > n {
		return strings.ToValidUTF8(text[:n], "") + "..."
	}
	return strings.Clone(strings.ToValidUTF8(text, "?"))
}
