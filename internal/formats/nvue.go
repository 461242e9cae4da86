package formats

import (
	"regexp"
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
