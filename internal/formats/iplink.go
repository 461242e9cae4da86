package formats

import (
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// ipLink is "ip -s link", with one -s or two: a heading for each direction, and a row of values under it.
var ipLink = &Format{
	Name: "ip -s link", Kind: Counters,
	Detect: func(_ *parser, text string) bool {
		return strings.Contains(text, "> mtu ") && ipDevice.MatchString(text) || strings.HasPrefix(text, "RX:") && ipHeading.MatchString(text)
	},
	Parse: (*parser).ipLinks,
}

var (
	ipDevice  = regexp.MustCompile(`^(?:\d+: +)?([\w.-]+)(?:@\S+)?: +<[^>]*> mtu `)
	ipMaster  = regexp.MustCompile(` master (bond\S*)`)
	ipHeading = regexp.MustCompile(`^([RT]X)(?::( +bytes +packets.*)| errors:(.*))$`)
)

func (p *parser) ipLinks() reader {
	// Under /sys/class/net, the same counters have these names.
	as := map[string]string{"rx errors": "rx_errors", "rx missed": "rx_missed_errors", "rx crc": "rx_crc_errors", "tx transns": "carrier_changes"}
	var key counters.Key
	var columns []string
	return func(text string) bool {
		if m := ipDevice.FindStringSubmatch(text); m != nil {
			key.Device, columns = m[1], nil
			if master := ipMaster.FindStringSubmatch(text); master != nil {
				p.bondMember(master[1], "", m[1])
			}
			return true
		}
		if m := ipHeading.FindStringSubmatch(text); m != nil {
			key.Direction, columns = strings.ToLower(m[1]), strings.Fields(m[2]+m[3])
			return true
		}
		if columns == nil {
			return false
		}
		values, names := strings.Fields(text), columns
		if columns = nil; len(values) != len(names) || slices.ContainsFunc(values, func(v string) bool { return v[0] > '9' }) {
			p.unread()
			return false
		}
		for i, name := range names {
			key.Name = name
			p.emitLike(counters.Reading{Key: key, As: as[key.Label()], Home: counters.NetdevHome}, values[i])
		}
		return true
	}
}
