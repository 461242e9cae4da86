package formats

import (
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// ecnSysfs is "grep -r . /sys/class/net/NETDEV/ecn", or cat of one file there.
var ecnSysfs = &Format{
	Name: "ECN in sysfs", Kind: Settings,
	Detect: func(p *parser, text string) bool { return ecnEntry(p, text) != nil },
	Parse:  (*parser).ecnSysfs,
}

var ecnPath = regexp.MustCompile(`(?:([\w.@-]+)/ecn/)?roce_([nr]p)/(?:enable/([0-7])|(\w+)) *[:=] *(\d+)$`)

func ecnEntry(p *parser, text string) []string {
	switch {
	case strings.Contains(text, "roce_np/"), strings.Contains(text, "roce_rp/"):
		return ecnPath.FindStringSubmatch(text)
	case len(text) < 4 && strings.Contains(p.typed, "/ecn/roce_") && strings.Count(p.typed, "/ecn/") == 1:
		return ecnPath.FindStringSubmatch(strings.TrimSpace(p.typed) + ":" + text)
	}
	return nil
}

func (p *parser) ecnSysfs() reader {
	return func(text string) bool {
		m := ecnEntry(p, text)
		if m == nil {
			return false
		}
		s := settings.Setting{Device: m[1], Name: settings.React}
		value, ok := numberBelow(64, m[5])
		switch {
		case !ok || m[3] == "" && m[4] != "cnp_dscp":
			return true // the algorithm's tuning is not judged
		case m[3] == "":
			s.Name = settings.CNPDSCP
		case m[2] == "np":
			s.Name = settings.Notify
		}
		s.Key, _ = numberBelow(8, m[3])
		s.Values = []int{value}
		p.setting(s)
		return true
	}
}
