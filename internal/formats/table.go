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
	row  func(cells []string) (counters.Key, []string)
	seen map[string]bool
}

var (
	portName = regexp.MustCompile(`^[A-Za-z][\w|./-]*\d(?::\d+)?$`)
	rateUnit = regexp.MustCompile(` +([KMG]?B/s)`)
)

func tableCells(text string) []string {
	if strings.Contains(text, "B/s") {
		text = rateUnit.ReplaceAllString(text, "$1")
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
		if t == nil || len(cells) < 2 || strings.Contains(text, ": ") {
			return false
		}
		if !portName.MatchString(cells[0]) {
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
			p.emit(key, counters.SwitchHome, values[i])
		}
		return true
	}
}

// queueRow splits a row that starts with a port and a queue.
func queueRow(cells []string) (counters.Key, []string) {
	return counters.Key{Device: cells[0], Queue: cells[1]}, cells[2:]
}
