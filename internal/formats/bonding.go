package formats

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// bonding is a file of /proc/net/bonding.
var bonding = &Format{
	Name: "/proc/net/bonding", Kind: Counters,
	Detect: func(_ *parser, text string) bool { return strings.HasPrefix(text, "Bonding Mode:") },
	Parse: func(p *parser) reader {
		var name, mode, member string
		return func(text string) bool {
			label, value, ok := strings.Cut(text, ":")
			switch value = strings.TrimSpace(value); label {
			case "Bonding Mode":
				name, mode, member = cmp.Or(bondName.FindString(p.typed+" "+p.file.Name), "the bond"), value, ""
			case "Slave Interface":
				member = value
				p.bondMember(name, mode, member)
			case "Link Failure Count":
				p.emit(counters.Key{Device: member, Name: label}, counters.NetdevHome, value)
			}
			return ok && !counterLike.MatchString(label)
		}
	},
}

var bondName = regexp.MustCompile(`\bbond\d+`)

// maxBonds bounds the bonds of one host, and the members of each.
const maxBonds = 256

func (p *parser) bondMember(name, mode, member string) {
	i := slices.IndexFunc(p.out.Bonds, func(b counters.Bond) bool { return b.Name == name })
	if i < 0 {
		if i = len(p.out.Bonds); i == maxBonds {
			return
		}
		p.out.Bonds = append(p.out.Bonds, counters.Bond{Name: name})
	}
	bond := &p.out.Bonds[i]
	if bond.Mode = cmp.Or(mode, bond.Mode); len(bond.Members) < maxBonds && !slices.Contains(bond.Members, member) {
		bond.Members = append(bond.Members, member)
	}
}
