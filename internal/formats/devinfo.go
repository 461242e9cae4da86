package formats

import (
	"net/netip"
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// ibvDevinfo is "ibv_devinfo", with or without -v. Its "transport" says InfiniBand of RoCE too: the link layer tells.
var ibvDevinfo = &Format{
	Name: "ibv_devinfo", Kind: Settings,
	Detect: opening("hca_id:", "active_mtu:"),
	Parse:  (*parser).devinfo,
}

var (
	devinfoLine = regexp.MustCompile(`^(\w+|GID\[ *(\d{1,3})\]): *(\S*)(.*)$`)
	// devinfoOther matches the names that are not judged, so that none is taken for a counter.
	devinfoOther = regexp.MustCompile(`^(?:max_|vendor_|phys_|port_|sm_|active_|init_|subnet_|local_ca_|page_size|num_comp|` +
		`(?:pkey|gid)_tbl_len|(?:bad_pkey|qkey_viol)_cntr|hw_ver|fw_ver|\w+_guid|board_id|transport|\w+_caps?(?:_flags)?)`)
)

func (p *parser) devinfo() reader {
	device, port := p.outputs().device, 0
	return func(text string) bool {
		m := devinfoLine.FindStringSubmatch(text)
		if m == nil {
			return false
		}
		s := settings.Setting{Device: device, Port: port, Text: m[3]}
		switch m[1] {
		case "hca_id":
			device, port = m[3], 0
			return true
		case "port":
			port, _ = numberBelow(256, m[3])
			return true
		case "state":
			if s.Name, s.Text = settings.State, "down"; m[3] == "PORT_ACTIVE" {
				s.Text = "up"
			}
		case "link_layer":
			s.Name = settings.LinkLayer
		case "active_mtu":
			mtu, ok := numberBelow(4097, m[3])
			if !ok {
				return false
			}
			s.Name, s.Values, s.Text = settings.MTU, []int{mtu}, ""
		default:
			gid, err := netip.ParseAddr(strings.TrimSuffix(m[3], ","))
			if m[2] == "" || err != nil || !strings.Contains(m[4], "RoCE v") {
				return m[2] != "" || devinfoOther.MatchString(m[1])
			}
			s.Name, s.Values, s.Text = settings.GID, []int{1 + strings.Count(m[4], "v2")}, gid.Unmap().String()
			s.Key, _ = numberBelow(1000, m[2])
		}
		p.setting(s)
		return true
	}
}
