package formats

import (
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// nvueRoCE is "nv show interface X qos roce counters".
var nvueRoCE = &Format{
	Name: "NVUE RoCE counters", Kind: Counters,
	Detect: func(_ *parser, text string) bool { return nvueBranch.MatchString(text) },
	Parse:  (*parser).nvueTree,
	JSON:   (*parser).nvueObject,
}

var (
	nvueBranch = regexp.MustCompile(`^([rt]x)-(?:[a-z-]+-)?stats:?$`)
	nvueLeaf   = regexp.MustCompile(`^([a-z]+(?:-[a-z]+)+):? +'?([\d.,]+(?: (?:Bytes|[KMGTP]?B)\b)?|(?i:n/a))'?(?: |$)`)
)

// nvueTree needs no indentation, which mail and chat lose: a branch's name says where it hangs.
func (p *parser) nvueTree() reader {
	branch := ""
	return func(text string) bool {
		if m := nvueBranch.FindStringSubmatch(text); m != nil {
			branch = m[1] + "-stats/" + strings.TrimSuffix(text, ":")
			return true
		}
		m := nvueLeaf.FindStringSubmatch(text)
		if m != nil {
			p.emit(counters.Key{Device: p.device, Name: branch + "/" + m[1]}, counters.SwitchHome, m[2])
		}
		return m != nil
	}
}

func (p *parser) nvueObject(o object) bool {
	found := false
	eachValue(o, nil, func(path []string, cell string) {
		if nvueBranch.MatchString(path[0]) {
			found = true
			p.emit(counters.Key{Device: p.device, Name: strings.Join(path, "/")}, counters.SwitchHome, cell)
		}
	})
	return found
}

// nvueQoS is "nv show interface X counters qos", and each of its tables alone. Only the command names the port.
var nvueQoS = &Format{
	Name: "NVUE QoS counters", Kind: Counters,
	Detect: func(p *parser, text string) bool {
		return startsWith(text, "priority-group", "traffic-class", "switch-priority") && p.nvueHeading(tableCells(text)) != nil ||
			strings.HasPrefix(text, "Qos Port Statistics")
	},
	Parse: func(p *parser) reader {
		read := p.tables(p.nvueHeading)
		return func(text string) bool {
			cells := tableCells(text)
			if len(cells) != 3 || !slices.Contains([]string{"ecn-marked-packets", "mc-buffer-discards", "pause-frames"}, strings.ToLower(cells[0])) {
				return read(text)
			}
			for i, direction := range []string{"rx", "tx"} {
				if cell := cells[1+i]; !absent.MatchString(cell) {
					p.emit(counters.Key{Device: p.device, Direction: direction, Name: cells[0]}, counters.SwitchHome, cell)
				}
			}
			return true
		}
	},
}

func (p *parser) nvueHeading(cells []string) *table {
	if len(cells) < 3 || !strings.HasSuffix(cells[1], "x-frames") && !strings.HasSuffix(cells[1], "x-pause-frames") {
		return nil
	}
	prefix := map[string]string{"priority-group": "PG", "switch-priority": "PFC"}[cells[0]]
	return &table{
		columns: cells[1:], numbered: true,
		row: func(cells []string) (counters.Key, []string) {
			return counters.Key{Device: p.device, Queue: prefix + cells[0]}, cells[1:]
		},
		describe: func(r *counters.Reading) {
			if direction, ok := strings.CutSuffix(r.Name, "-pause-frames"); ok {
				r.As = direction + " " + r.Queue
			}
		},
	}
}
