package dump

import (
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// table is a switch's table whose heading has been read. Cells are told apart by
// spaces and never by position, which pasting does not keep.
type table struct {
	kind      tableKind
	direction string
	columns   []string // the counters' names
	seen      map[string]bool
}

type tableKind int

const (
	pfcTable      tableKind = iota // SONiC: show pfc counters
	queueTable                     // SONiC: show queue counters, wredcounters
	portTable                      // SONiC: show interfaces counters
	watchdogTable                  // SONiC: show pfcwd stats
	nxosTable                      // NX-OS: show interface priority-flow-control
)

// watchdogStatus is the name given to the STATUS column, whose value is 1 for "stormed".
const watchdogStatus = "STORM STATUS"

var (
	portName      = regexp.MustCompile(`^[A-Za-z][\w|./-]*\d(?::\d+)?$`)
	watchdogPairs = regexp.MustCompile(`((?:STORM|[RT]X(?: LAST)?) )(\w+)/(\w+)`)
	rateUnit      = regexp.MustCompile(` +([KMG]?B/s)`)
)

func tableHeading(cells []string) *table {
	if len(cells) < 3 {
		return nil
	}
	first, second := strings.ToLower(cells[0]), strings.ToLower(cells[1])
	switch {
	case first == "port" && (second == "rx" || second == "tx") && strings.HasPrefix(cells[2], "PFC"):
		return &table{kind: pfcTable, direction: second, columns: cells[2:]}
	case first == "port" && (second == "txq" || second == "voq"):
		return &table{kind: queueTable, columns: cells[2:]}
	case first == "iface" && second == "state":
		return &table{kind: portTable, columns: cells[2:]}
	case first == "port" && slices.Equal(cells[len(cells)-2:], []string{"RxPPP", "TxPPP"}):
		return &table{kind: nxosTable, columns: cells[len(cells)-2:]}
	case first == "queue" && slices.Contains(cells, "DETECTED/RESTORED"):
		t := &table{kind: watchdogTable}
		if second == "status" {
			t.columns = []string{watchdogStatus}
		}
		for _, m := range watchdogPairs.FindAllStringSubmatch(strings.Join(cells, " "), -1) {
			t.columns = append(t.columns, m[1]+m[2], m[1]+m[3])
		}
		return t
	}
	return nil
}

// switchTable reads a heading or a row.
func (p *parser) switchTable(text string) bool {
	if strings.Contains(text, "B/s") {
		text = rateUnit.ReplaceAllString(text, "$1")
	}
	cells := slices.DeleteFunc(strings.Fields(text), func(cell string) bool { return cell == "|" })
	if t := tableHeading(cells); t != nil {
		t.seen = map[string]bool{}
		p.table, p.branch = t, ""
		return true
	}
	if p.table == nil || len(cells) < 2 || strings.Contains(text, ": ") {
		return false
	}
	if !portName.MatchString(cells[0]) {
		if strings.EqualFold(cells[0], "port") || strings.EqualFold(cells[0], "interface") {
			p.table = nil // the heading of a table that is not read
			p.unread()
		}
		return false
	}
	key, values := p.table.row(cells)
	// A port that comes twice belongs to a second table, whose heading is missing.
	if len(values) != len(p.table.columns) || p.table.seen[key.Place()] {
		p.unread()
		return true
	}
	p.table.seen[key.Place()] = true
	for i, name := range p.table.columns {
		key.Name = name
		p.emit(key, counters.SwitchHome, values[i])
	}
	return true
}

// row splits a row into what it counts and its values.
func (t *table) row(cells []string) (counters.Key, []string) {
	key := counters.Key{Device: cells[0], Direction: t.direction}
	switch t.kind {
	case queueTable:
		key.Queue = cells[1]
		return key, cells[2:]
	case portTable:
		return key, cells[2:]
	case nxosTable:
		// Port, mode and state, then a bitmap in brackets where PFC is on.
		cells = slices.DeleteFunc(cells, func(cell string) bool { return strings.HasPrefix(cell, "(") })
		return key, cells[min(3, len(cells)):]
	case watchdogTable:
		key.Device, key.Queue, _ = strings.Cut(cells[0], ":")
		var values []string
		for _, cell := range cells[1:] {
			if len(values) == 0 && slices.Contains(t.columns, watchdogStatus) {
				values = append(values, strings.NewReplacer("stormed", "1", "operational", "0").Replace(cell))
			} else {
				values = append(values, strings.Split(strings.ReplaceAll(cell, "N/A", "-"), "/")...)
			}
		}
		return key, values
	}
	return key, cells[1:]
}

var (
	nvueBranch = regexp.MustCompile(`^([rt]x)-(?:[a-z-]+-)?stats:?$`)
	nvueLeaf   = regexp.MustCompile(`^([a-z]+(?:-[a-z]+)+):? +'?([\d.,]+(?: (?:Bytes|[KMGTP]?B)\b)?|(?i:n/a))'?(?: |$)`)
)

// nvueLine reads "nv show interface X qos roce counters". A branch's name says
// where it hangs, so the indentation, which mail and chat lose, is not needed.
func (p *parser) nvueLine(text string) bool {
	if m := nvueBranch.FindStringSubmatch(text); m != nil {
		p.table, p.branch = nil, m[1]+"-stats/"+strings.TrimSuffix(text, ":")
		return true
	}
	if p.branch == "" {
		return false
	}
	m := nvueLeaf.FindStringSubmatch(text)
	if m != nil {
		p.emit(counters.Key{Device: p.device, Name: p.branch + "/" + m[1]}, counters.SwitchHome, m[2])
	}
	return m != nil
}
