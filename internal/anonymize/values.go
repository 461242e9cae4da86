package anonymize

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/decode"
)

// The fields whose strings are the names of hosts or of files, and those that quote an input.
const (
	hostFields  = " Host Hosts Point Peer BadPeers Senders Names Of Also Sockets From To Upstream Downstream Point.Name Host.Name Party.Missing "
	fileFields  = " File Files Named Captures Reports Input.Name "
	quoteFields = " Quote Line.Text Failure "
)

// withheld stands for a quoted line, in which a name could hide anywhere.
const withheld = "(withheld)"

var (
	// addressLike takes in IP addresses, GIDs and MACs, and a little more.
	addressLike = regexp.MustCompile(`[0-9A-Fa-f]*[:.][0-9A-Fa-f:.]*[0-9A-Fa-f]`)
	// deviceName is a name that a driver or a switch gives, and that tells nothing of the site.
	deviceName = regexp.MustCompile(`^(mlx[45]_(bond_)?|bnxt_re|irdma|ionic_|rxe|rocep|ib|eth|en[ops]|bond|swp|Ethernet)[0-9][0-9a-z:./]*$|^(lo|any)?$`)
	// stockPhrase matches what may stay of the reason in a log's line, whose other words may be anyone's.
	stockPhrase = regexp.MustCompile(`\bibv_\w+|RDMA_CM_EVENT_\w+|(?:Connection )?timed out|(?:Network is )?unreachable|Invalid argument|No such device|` +
		`Cannot allocate memory|Bad address|Cable error|Link down|port error|health compromised|insufficient power|bandwidth limited|Using network Socket`)
	// deviceFromMAC is how systemd names a netdev after its address.
	deviceFromMAC = regexp.MustCompile(`\b(enx|rocex)[0-9a-f]{12,16}\b`)
)

// Values replaces, in place, every address and name that can be reached from a pointer through exported fields.
// Names are learnt from the fields that hold one, and then replaced in any text. It is not safe for concurrent use.
func (m *Map) Values(pointer any) {
	root := reflect.ValueOf(pointer)
	(&walker{seen: map[place]bool{}, text: m.learn}).walk(root, "", "")
	names, done := m.namePattern(), map[string]string{}
	(&walker{Map: m, seen: map[place]bool{}, text: func(owner, field, s string) string {
		if isField(quoteFields, owner, field) && s != "" {
			return withheld
		} else if owner == "Event" && field == "Reason" {
			return cmp.Or(strings.Join(stockPhrase.FindAllString(s, -1), ": "), withheld)
		}
		if _, known := done[s]; !known {
			done[s] = m.text(names, s)
		}
		return done[s]
	}}).walk(root, "", "")
}

func isField(list, owner, field string) bool {
	return strings.Contains(list, " "+field+" ") || strings.Contains(list, " "+owner+"."+field+" ")
}

// learn remembers the name that a field holds, and leaves it as it is.
func (m *Map) learn(owner, field, s string) string {
	_, known := m.names[s]
	switch {
	case known || len(s) <= 1 || addressLike.FindString(s) == s && m.address(s) != s:
	case isField(fileFields, owner, field):
		m.names[s] = m.File(s)
	case isField(hostFields, owner, field):
		for name := range strings.SplitSeq(s, "/") { // as in node3/mlx5_0
			if len(name) > 1 && !deviceName.MatchString(name) {
				m.names[name] = m.Host(name)
			}
		}
	case owner == "Interface" && field == "Name" && !deviceName.MatchString(s):
		m.names[s] = m.tag("port-", s)
	}
	return s
}

// Original returns the name that was replaced by this one. A nil Map has replaced none.
func (m *Map) Original(name string) string {
	if m != nil {
		for original, replacement := range m.names {
			if replacement == name {
				return original
			}
		}
	}
	return name
}

// namePattern matches the names, the longest first, and whatever looks like an address.
func (m *Map) namePattern() *regexp.Regexp {
	patterns := slices.SortedFunc(maps.Keys(m.names), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	isWord := regexp.MustCompile(`^\w$`).MatchString
	for i, name := range patterns {
		patterns[i] = strings.Repeat(`\b`, count(isWord(name[:1]))) + regexp.QuoteMeta(strings.ToValidUTF8(name, "\ufffd")) + strings.Repeat(`\b`, count(isWord(name[len(name)-1:])))
	}
	pattern := regexp.MustCompile(strings.Join(append(patterns, deviceFromMAC.String(), addressLike.String()), "|"))
	pattern.Longest()
	return pattern
}

func (m *Map) text(names *regexp.Regexp, s string) string {
	if replacement, known := m.names[s]; known {
		return replacement
	}
	return names.ReplaceAllStringFunc(s, func(found string) string {
		if replacement, known := m.names[found]; known {
			return replacement
		} else if addressLike.FindString(found) != found {
			return m.tag("port-", found)
		}
		return m.address(found)
	})
}

// address replaces s if it is an address, or one with a port or a label stuck to it.
func (m *Map) address(s string) string {
	if a, err := netip.ParseAddr(s); err == nil {
		return m.Address(a).String()
	}
	if mac, err := net.ParseMAC(s); err == nil && len(mac) == len(decode.MAC{}) {
		mapped := m.MAC(decode.MAC(mac))
		return net.HardwareAddr(mapped[:]).String()
	}
	return dotted.ReplaceAllStringFunc(s, func(quad string) string {
		if a, err := netip.ParseAddr(quad); err == nil {
			return m.Address(a).String()
		}
		return quad
	})
}

var dotted = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+`)
