package formats

import (
	"regexp"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// nstat is the kernel's IP, TCP and UDP counters. Without -a it prints changes since its last run, and without -z no zeros.
var nstat = &Format{
	Name: "nstat", Kind: Counters,
	Detect: func(_ *parser, text string) bool { return text == "#kernel" },
	Parse: func(p *parser) reader {
		p.sparse("nstat")
		relative := nstatCommand.MatchString(p.typed) && !nstatAbsolute.MatchString(p.typed)
		return func(text string) bool {
			m := nstatRow.FindStringSubmatch(text)
			if m != nil {
				key := counters.Key{Device: counters.Kernel, Name: m[1]}
				p.emitLike(counters.Reading{Key: key, Home: counters.NetdevHome, Sparse: "nstat", Relative: relative}, m[2])
			}
			return m != nil || text == "#kernel"
		}
	},
}

var (
	nstatCommand  = regexp.MustCompile(`\bnstat\b`)
	nstatAbsolute = regexp.MustCompile(` -[a-z]*a| --ignore`)
	nstatRow      = regexp.MustCompile(`^([A-Z]\w+) +(\d+) +\d+\.\d+$`)
)
