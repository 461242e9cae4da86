package formats

import (
	"net/netip"
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// showGIDs is "show_gids". The IPv4 cell of a row may be empty.
var showGIDs = &Format{
	Name: "show_gids", Kind: Settings,
	Detect: func(_ *parser, text string) bool {
		return (strings.Contains(text, " v1") || strings.Contains(text, " v2")) && gidRow.MatchString(text)
	},
	Parse: func(p *parser) reader { return p.gidRow },
}

// ibdev2netdev is the command of that name, with or without -v.
var ibdev2netdev = &Format{
	Name: "ibdev2netdev", Kind: Settings,
	Detect: matching(" ==> ", netdevRow),
	Parse:  func(p *parser) reader { return p.netdevRow },
}

var (
	gidRow    = regexp.MustCompile(`^([\w.-]+) +(\d{1,3}) +(\d{1,3}) +([0-9a-fA-F:]{3,39}) +(?:[\d.]+ +)?v([12])(?: +(\S+))?$`)
	netdevRow = regexp.MustCompile(`^(?:[0-9a-f:.]{12} +)?([\w.-]+) .*\bport +(\d{1,3}) .*==> +(\S+) +\((Up|Down)\)$`)
)

func (p *parser) gidRow(text string) bool {
	m := gidRow.FindStringSubmatch(text)
	if m == nil {
		return strings.HasPrefix(text, "n_gids_found")
	}
	gid, err := netip.ParseAddr(m[4])
	if err != nil {
		return false
	}
	port, index := atoi(m[2]), atoi(m[3])
	p.setting(settings.Setting{Device: m[1], Port: port, Name: settings.GID, Key: index, Values: []int{atoi(m[5])}, Text: gid.Unmap().String()})
	if m[6] != "" && index == 0 { // later rows may be of VLANs
		p.setting(settings.Setting{Device: m[1], Port: port, Name: settings.Netdev, Text: m[6]})
	}
	return true
}

func (p *parser) netdevRow(text string) bool {
	m := netdevRow.FindStringSubmatch(text)
	if m != nil {
		p.setting(settings.Setting{Device: m[1], Port: atoi(m[2]), Name: settings.Netdev, Text: m[3]})
		p.setting(settings.Setting{Device: m[1], Port: atoi(m[2]), Name: settings.State, Text: strings.ToLower(m[4])})
	}
	return m != nil
}
