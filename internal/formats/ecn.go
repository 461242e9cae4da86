package formats

import (
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// ecnSysfs is "grep -r . /sys/class/net/NETDEV/ecn", or cat of one file there.
var ecnSysfs = oneLiner("ECN in sysfs", (*parser).ecnSetting)

var ecnPath = regexp.MustCompile(`(?:([\w.@-]+)/ecn/)?roce_([nr]p)/(?:enable/([0-7])|(\w+)) *[:=] *(\d+)$`)

func (p *parser) ecnSetting(text string) (s settings.Setting, ok bool) {
	var m []string
	switch {
	case strings.Contains(text, "roce_np/"), strings.Contains(text, "roce_rp/"):
		m = ecnPath.FindStringSubmatch(text)
	case len(text) < 4 && strings.Contains(p.typed, "/ecn/roce_") && strings.Count(p.typed, "/ecn/") == 1:
		m = ecnPath.FindStringSubmatch(strings.TrimSpace(p.typed) + ":" + text)
	}
	if m == nil {
		return s, false
	}
	value, ok := numberBelow(64, m[5])
	switch {
	case !ok || m[3] == "" && m[4] != "cnp_dscp":
		return s, true // the algorithm's tuning is not judged
	case m[3] == "":
		s.Name = settings.CNPDSCP
	case m[2] == "np":
		s.Name = settings.Notify
	default:
		s.Name = settings.React
	}
	s.Device, s.Key, s.Values = m[1], atoi(m[3]), []int{value}
	return s, true
}
