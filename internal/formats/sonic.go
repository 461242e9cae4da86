package formats

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// sonicCounters is the tables of SONiC's show commands. EOS prints its queues in the same way.
var sonicCounters = &Format{
	Name: "SONiC and EOS tables", Kind: Counters,
	Detect: func(_ *parser, text string) bool {
		return strings.Contains(text, sonicCleared) || isGridTitle(text) ||
			startsWith(text, "port", "iface", "queue") && sonicHeading(tableCells(text)) != nil
	},
	Parse: (*parser).sonicTables,
	JSON:  (*parser).queuestatObject,
}

func (p *parser) sonicTables() reader {
	title := ""
	read := p.tables(func(cells []string) *table {
		if len(cells) > 1 && cells[0] == "Port" && gridColumn.MatchString(cells[1]) && title != "" {
			return gridTable(title, cells[1:])
		}
		if slices.Contains(cells, "DETECTED/RESTORED") {
			p.sparse(watchdogStats)
		}
		return sonicHeading(cells)
	})
	return func(text string) bool {
		if _, when, ok := strings.Cut(text, sonicCleared); ok {
			p.cleared = strings.TrimSpace(when)
		} else if isGridTitle(text) {
			title = strings.TrimSuffix(squeezed(text), ":")
		} else if pool := poolRow.FindStringSubmatch(text); pool != nil && title != "" {
			key := counters.Key{Device: pool[1], Name: title}
			p.emitLike(counters.Reading{Key: key, Home: counters.SwitchHome, Gauge: true}, pool[2])
		} else {
			if state := stateRow.FindStringSubmatch(text); state != nil {
				p.linkState(state[1], state[2] == "D")
			}
			return read(text)
		}
		return true
	}
}

var (
	gridColumn = regexp.MustCompile(`^(?:PG|UC|MC|ALL)\d+$`)
	stateRow   = regexp.MustCompile(`^(Ethernet\S+) +([UDX]) `)
	poolRow    = regexp.MustCompile(`^(\w+_pool) +(\S+)$`)
)

// isGridTitle reports whether a line names what the grid of ports and queues below it holds.
func isGridTitle(text string) bool {
	return strings.HasSuffix(text, ":") && (strings.Contains(text, "pool") && strings.Contains(text, "occupancy") ||
		strings.HasPrefix(text, "Ingress headroom per PG") || strings.HasPrefix(text, "Ingress PG dropped packets"))
}

// gridTable reads a table with a column for each queue. All but the one of drops hold watermarks: peak bytes since a clear.
func gridTable(title string, columns []string) *table {
	return &table{columns: columns, row: portRow, describe: func(r *counters.Reading) {
		r.Queue, r.Name, r.Gauge = r.Name, title, !strings.Contains(title, "dropped")
	}}
}

// historyTable reads "show pfc counters --history". Its last column is a date and a time, or N/A.
func historyTable() *table {
	columns := []string{"RX Pause Transitions", "Total RX Pause Time US", "Recent RX Pause Time US"}
	return &table{
		columns: columns,
		row: func(cells []string) (counters.Key, []string) {
			return queueRow(cells[:min(len(cells), 2+len(columns))])
		},
		describe: func(r *counters.Reading) {
			suffix := map[string]string{columns[0]: "transition", columns[1]: "duration"}[r.Name]
			if r.Gauge = suffix == ""; !r.Gauge {
				r.As = "rx_prio" + strings.TrimPrefix(r.Queue, "PFC") + "_pause_" + suffix
			}
		},
	}
}

// watchdogStats names the table of "show pfcwd stats", which leaves out the queues that never stormed.
const watchdogStats = "pfcwd stats"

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
	case first == "port" && second == "priority" && slices.Contains(cells, "Transitions"):
		return historyTable()
	case first == "port" && second == "rxpfc" && len(cells) == 3: // EOS: show priority-flow-control counters
		return &table{columns: cells[1:], row: portRow, describe: func(r *counters.Reading) { r.As = r.Name[:2] + "Frames" }}
	case first == "port" && (second == "fcs" && cells[2] == "Align" || second == "indiscards"): // EOS: show interfaces counters errors, discards
		return &table{columns: cells[1:], row: portRow, describe: func(r *counters.Reading) {
			r.As = map[string]string{
				"FCS": "CRC", "Align": "alignment", "Rx": "input errors", "Tx": "output errors", "InDiscards": "input discards", "OutDiscards": "output discards",
			}[r.Name]
		}}
	case first == "iface" && second == "state": // show interfaces counters, fec-stats
		return &table{columns: cells[2:], row: func(cells []string) (counters.Key, []string) {
			return counters.Key{Device: cells[0]}, cells[2:]
		}, describe: func(r *counters.Reading) {
			r.Gauge = strings.Contains(r.Name, "BER") || strings.Contains(r.Name, "FLR") || strings.Contains(r.Name, "MAX")
		}}
	case first == "queue" && slices.Contains(cells, "DETECTED/RESTORED"):
		return watchdogTable(cells)
	}
	return nil
}

var watchdogPairs = regexp.MustCompile(`((?:STORM|[RT]X(?: LAST)?) )(\w+)/(\w+)`)

// watchdogTable reads "show pfcwd stats". Its STATUS column becomes a gauge that is 1 for "stormed".
func watchdogTable(heading []string) *table {
	t, hasStatus := &table{describe: func(r *counters.Reading) { r.Sparse = watchdogStats }}, strings.EqualFold(heading[1], "status")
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
