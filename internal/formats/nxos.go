package formats

import (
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
