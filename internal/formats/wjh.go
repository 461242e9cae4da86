package formats

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// whatJustHappened is NVIDIA's log of dropped packets, row by row or aggregated. The heading gives
// the columns' order, which varies. Cells are told apart by their words, since pasting moves them.
var whatJustHappened = &Format{
	Name: "What Just Happened", Kind: Counters,
	Detect: func(_ *parser, text string) bool {
		return isWJHHeading(text) || strings.HasPrefix(text, "Sample Window")
	},
	Parse: (*parser).wjhRows,
}

var (
	wjhColumn   = regexp.MustCompile(`(?i)(?:Src|Dst) ?IP(?::Port)?|IP Proto|Drop reason(?: - Recommended(?: action)?)?|Drop group|\S+`)
	wjhService  = regexp.MustCompile(`(:\d+) \([\w-]+\)`)
	wjhSeverity = regexp.MustCompile(`^(?i:error|warn|warning|notice|info|critical)$`)
)

func isWJHHeading(text string) bool {
	return strings.Contains(text, "Severity") && strings.Contains(strings.ToLower(text), "drop reason")
}

func (p *parser) wjhRows() reader {
	var columns []string
	window := ""
	wrapped := false // whether the last row's reason may go on
	return func(text string) bool {
		text = squeezed(text)
		goesOn := wrapped
		wrapped = false
		if rest, ok := strings.CutPrefix(text, "Sample Window"); ok {
			window = strings.Trim(rest, ": ")
			return true
		}
		if isWJHHeading(text) {
			columns = wjhColumn.FindAllString(strings.ToLower(text), -1)
			p.sparse("WJH")
			return true
		}
		words := strings.Fields(wjhService.ReplaceAllString(text, "$1"))
		if !slices.ContainsFunc(words, wjhSeverity.MatchString) || len(words) < len(columns)/2 || columns == nil {
			if columns != nil && len(words) > 1 && isNumber(words[0]) && strings.Contains(text, ":") {
				p.unread() // a row that was cut or wrapped
				return true
			}
			if !goesOn {
				return false
			}
			last := &p.out.Drops[len(p.out.Drops)-1]
			last.Reason, _, _ = strings.Cut(last.Reason+" "+text, " - ")
			return true
		}
		drop, ok := wjhRow(columns, words)
		if !ok {
			p.unread()
			return true
		}
		wrapped = !strings.Contains(drop.Reason+" ", " - ")
		drop.Reason, _, _ = strings.Cut(drop.Reason+" ", " - ")
		drop.Reason, drop.When, drop.File, drop.Line = strings.TrimSpace(drop.Reason), drop.When+window, p.file.Name, p.line().number
		p.all.readings++
		p.out.Drops = append(p.out.Drops, drop)
		return true
	}
}

func wjhRow(columns, words []string) (drop counters.Drop, ok bool) {
	drop.Count = 1
	for i, column := range columns {
		width := 1
		switch {
		case len(words) == 0:
			return drop, false
		case column == "#" && !isNumber(words[0]): // taken for a line number
			continue
		case column == "timestamp" && len(words) > 1 && strings.Contains(words[1], ":"):
			width = 2
		case strings.HasPrefix(column, "drop reason") && i+1 == len(columns):
			width = len(words)
		case strings.HasPrefix(column, "drop reason"):
			// It may itself hold such a word, so it ends at the last.
			for j, word := range words {
				if wjhSeverity.MatchString(word) {
					width = max(j, 1)
				}
			}
		}
		cell := strings.Join(words[:width], " ")
		switch words = words[width:]; {
		case column == "severity":
			ok = wjhSeverity.MatchString(cell)
		case column == "timestamp":
			drop.When = cell
		case column == "sport" && cell != "N/A":
			drop.In = cell
		case column == "count":
			drop.Count, _, _ = parseValue(cell)
		case strings.HasPrefix(column, "src"):
			drop.Src = wjhAddress(cell)
		case strings.HasPrefix(column, "dst"):
			drop.Dst = wjhAddress(cell)
		case strings.HasPrefix(column, "drop reason"):
			drop.Reason = cell
		}
	}
	return drop, ok && drop.Count > 0
}

// wjhAddress reads an address with or without a port. An IPv6 address may have no brackets.
func wjhAddress(cell string) netip.AddrPort {
	if both, err := netip.ParseAddrPort(cell); err == nil {
		return both
	}
	if colon := strings.LastIndexByte(cell, ':'); colon > 0 {
		address, err := netip.ParseAddr(cell[:colon])
		if port, portErr := strconv.ParseUint(cell[colon+1:], 10, 16); err == nil && portErr == nil {
			return netip.AddrPortFrom(address, uint16(port))
		}
	}
	address, _ := netip.ParseAddr(cell)
	return netip.AddrPortFrom(address, 0)
}
