package formats

import (
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// nxosPFC is "show interface priority-flow-control".
var nxosPFC = &Format{
	Name: "NX-OS priority flow control", Kind: Counters,
	Detect: func(_ *parser, text string) bool {
		return startsWith(text, "port") && nxosHeading(tableCells(text)) != nil
	},
	Parse: func(p *parser) reader { return p.tables(nxosHeading) },
}

func nxosHeading(cells []string) *table {
	columns := []string{"RxPPP", "TxPPP"}
	if len(cells) < 3 || !slices.Equal(cells[len(cells)-2:], columns) {
		return nil
	}
	return &table{columns: columns, row: func(cells []string) (counters.Key, []string) {
		// Port, mode and state, then a bitmap in brackets where PFC is on.
		cells = slices.DeleteFunc(cells, func(cell string) bool { return strings.HasPrefix(cell, "(") })
		return counters.Key{Device: cells[0]}, cells[min(3, len(cells)):]
	}}
}

// nxosQueuing is "show queuing interface": a box for each QoS group, then the port's own drops and pause frames.
var nxosQueuing = &Format{
	Name: "NX-OS queuing", Kind: Counters,
	Detect: func(_ *parser, text string) bool {
		return strings.Contains(text, "gress Queuing for ") || strings.Contains(text, "QOS GROUP") && nxosGroup.MatchString(text)
	},
	Parse: (*parser).nxosBoxes,
}

var (
	nxosPort   = regexp.MustCompile(`gress Queuing for (\S+)`)
	nxosGroup  = regexp.MustCompile(`^\| *(\w+ )?QOS GROUP(?: (\d+))? *\|$`)
	nxosDrops  = regexp.MustCompile(`^(Ingress MMU Drop \w+) +(\d+)$`)
	nxosPauses = regexp.MustCompile(`\b([RT]xPPP): *(\d+)`)
)

func (p *parser) nxosBoxes() reader {
	var key counters.Key
	group := ""
	var columns []string
	return func(text string) bool {
		if m := nxosPort.FindStringSubmatch(text); m != nil {
			key, group = counters.Key{Device: m[1]}, ""
			return true
		}
		if m := nxosGroup.FindStringSubmatch(text); m != nil {
			group, columns = strings.TrimSpace(m[1]+m[2]), []string{"Unicast"}
			return true
		}
		if text[0] != '|' {
			found := append(nxosDrops.FindAllStringSubmatch(text, 1), nxosPauses.FindAllStringSubmatch(text, 2)...)
			for _, m := range found {
				p.emit(counters.Key{Device: key.Device, Name: m[1]}, counters.SwitchHome, m[2])
			}
			return len(found) > 0
		}
		cells := strings.Split(strings.Trim(text, "|"), "|")
		for i := range cells {
			cells[i] = squeezed(cells[i])
		}
		switch {
		case group == "" || len(cells) < 2:
			return false
		case cells[0] == "":
			columns = cells[1:]
		case len(cells) != 1+len(columns) || !strings.HasSuffix(text, "|"):
			p.unread()
		default:
			for i, column := range columns {
				key.Name, key.Queue = cells[0], group
				if column != "Unicast" {
					key.Queue = column + " " + group
				}
				isGauge := strings.HasPrefix(key.Name, "Q Depth")
				p.emitLike(counters.Reading{Key: key, Home: counters.SwitchHome, Gauge: isGauge}, cells[1+i])
			}
		}
		return true
	}
}
