package formats

import (
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// table is a switch's table whose heading has been read. Cells are told apart by
// spaces and never by position, which pasting does not keep.
type table struct {
	columns []string // the counters' names
	// row splits a row into what it counts and its values.
	row func(cells []string) (counters.Key, []string)
	// describe, if not nil, says more of a reading than its column does.
	describe func(r *counters.Reading)
	// numbered says that a row starts with a queue or priority, and not with a port.
	numbered bool
	seen     map[string]bool
}

var (
	portName = regexp.MustCompile(`^[A-Za-z][\w|./-]*\d(?::\d+)?$`)
	// headingTail matches what a terminal wrapped off a heading: the end of a name, or more names.
	headingTail = regexp.MustCompile(`^(?:[\w/-]+|[\w/ -]*\w[_/]\w[\w/ -]*)$`)
	byteUnit    = regexp.MustCompile(`(\d) +([KMGTP]?B(?:/s|ytes)?\b)`)
)

func tableCells(text string) []string {
	if strings.Contains(text, "B") {
		text = byteUnit.ReplaceAllString(text, "$1$2")
	}
	return slices.DeleteFunc(strings.Fields(text), func(cell string) bool { return cell == "|" })
}

// startsWith reports whether a heading begins with one of the words, in any case.
func startsWith(text string, words ...string) bool {
	text = strings.TrimLeft(text, "| ")
	return slices.ContainsFunc(words, func(word string) bool {
		return len(text) > len(word) && text[len(word)] == ' ' && strings.EqualFold(text[:len(word)], word)
	})
}

// tables returns a reader of the tables that heading knows.
func (p *parser) tables(heading func(cells []string) *table) reader {
	var t *table
	return func(text string) bool {
		cells := tableCells(text)
		if next := heading(cells); next != nil {
			t, next.seen = next, map[string]bool{}
			return true
		}
		if t != nil && len(t.seen) == 0 && headingTail.MatchString(text) && !portName.MatchString(cells[0]) {
			p.unread()
		}
		if t == nil || len(cells) < 2 || strings.Contains(text, ": ") {
			return false
		}
		if t.numbered && !isNumber(cells[0]) || !t.numbered && !portName.MatchString(cells[0]) {
			if startsWith(text, "port", "interface") {
				t = nil // the heading of a table that is not read
				p.unread()
			}
			return false
		}
		key, values := t.row(cells)
		// A port that comes twice belongs to a second table, whose heading is missing.
		if len(values) != len(t.columns) || t.seen[key.Place()] {
			p.unread()
			return true
		}
		t.seen[key.Place()] = true
		for i, name := range t.columns {
			key.Name = name
			r := counters.Reading{Key: key, Home: counters.SwitchHome}
			if t.describe != nil {
				t.describe(&r)
			}
			p.emitLike(r, values[i])
		}
		return true
	}
}

// queueRow splits a row that starts with a port and a queue.
func queueRow(cells []string) (counters.Key, []string) {
	return counters.Key{Device: cells[0], Queue: cells[1]}, cells[2:]
}

// portRow splits a row that starts with a port.
func portRow(cells []string) (counters.Key, []string) {
	return counters.Key{Device: cells[0]}, cells[1:]
}
