package formats

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// sonicCounters is the tables of SONiC's show commands.
var sonicCounters = &Format{
	Name: "SONiC tables", Kind: Counters,
	Detect: func(_ *parser, text string) bool {
		return strings.Contains(text, sonicCleared) || startsWith(text, "port", "iface", "queue") && sonicHeading(tableCells(text)) != nil
	},
	Parse: func(p *parser) reader {
		read := p.tables(sonicHeading)
		return func(text string) bool {
			_, when, ok := strings.Cut(text, sonicCleared)
			if ok {
				p.cleared = strings.TrimSpace(when)
			}
			return ok || read(text)
		}
	},
	JSON: (*parser).queuestatObject,
}

// sonicCleared starts the line that says when the counters were last zeroed.
const sonicCleared = "Last cached time"

func sonicHeading(cells []string) *table {
	if len(cells) < 3 {
		return nil
	}
	first, second := strings.ToLower(cells[0]), strings.ToLower(cells[1])
	switch {
	case first == "port" && (second == "rx" || second == "tx") && strings.HasPrefix(cells[2], "PFC"): // show pfc counters
		return &table{columns: cells[2:], row: func(cells []string) (counters.Key, []string) {
			return counters.Key{Device: cells[0], Direction: second}, cells[1:]
		}}
	case first == "port" && (second == "txq" || second == "voq"): // show queue counters, wredcounters
		return &table{columns: cells[2:], row: queueRow}
	case first == "iface" && second == "state": // show interfaces counters
		return &table{columns: cells[2:], row: func(cells []string) (counters.Key, []string) {
			return counters.Key{Device: cells[0]}, cells[2:]
		}}
	case first == "queue" && slices.Contains(cells, "DETECTED/RESTORED"):
		return watchdogTable(cells)
	}
	return nil
}

var watchdogPairs = regexp.MustCompile(`((?:STORM|[RT]X(?: LAST)?) )(\w+)/(\w+)`)

// watchdogTable reads "show pfcwd stats". Its STATUS column becomes a gauge that is 1 for "stormed".
func watchdogTable(heading []string) *table {
	t, hasStatus := &table{}, strings.EqualFold(heading[1], "status")
	if hasStatus {
		t.columns = []string{"STORM STATUS"}
	}
	for _, m := range watchdogPairs.FindAllStringSubmatch(strings.Join(heading, " "), -1) {
		t.columns = append(t.columns, m[1]+m[2], m[1]+m[3])
	}
	t.row = func(cells []string) (key counters.Key, values []string) {
		key.Device, key.Queue, _ = strings.Cut(cells[0], ":")
		for i, cell := range cells[1:] {
			if i == 0 && hasStatus {
				values = append(values, strings.NewReplacer("stormed", "1", "operational", "0").Replace(cell))
			} else {
				values = append(values, strings.Split(strings.ReplaceAll(cell, "N/A", "-"), "/")...)
			}
		}
		return key, values
	}
	return t
}

// queuestatObject reads "show queue counters --json". Names are as in the table, so that the two forms can be compared.
func (p *parser) queuestatObject(o object) bool {
	names := map[string]string{"totalpacket": "Counter/pkts", "totalbytes": "Counter/bytes", "droppacket": "Drop/pkts", "dropbytes": "Drop/bytes"}
	found := false
	eachValue(o, nil, func(path []string, cell string) {
		if len(path) == 3 && strings.HasPrefix(path[0], "Ethernet") {
			found = true
			p.emit(counters.Key{Device: path[0], Queue: path[1], Name: cmp.Or(names[path[2]], path[2])}, counters.SwitchHome, cell)
		}
	})
	return found
}
