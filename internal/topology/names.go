package topology

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/decode"
)

// Join puts two names together, of which either may be empty.
func Join(name, label string) string { return strings.TrimSpace(name + " " + label) }

// firstDistinct names n things by the first way that gives each a name of its own, or else numbers the first way's names.
func firstDistinct(n int, ways ...func(i int) string) []string {
	names := make([]string, n)
	for _, nameOf := range ways {
		for i := range names {
			names[i] = nameOf(i)
		}
		if !slices.Contains(names, "") && len(slices.Compact(slices.Sorted(slices.Values(names)))) == n {
			return names
		}
	}
	for i := range names {
		names[i] = ways[0](i) + "#" + strconv.Itoa(i+1)
	}
	return names
}

// NameCaptures fills in the names that are empty: after the capture's file, or its folder where the files' names are alike.
func NameCaptures(names, files []string) []string {
	unless := func(nameOf func(path string) string) func(int) string {
		return func(i int) string {
			if names[i] != "" {
				return names[i]
			} else if files[i] == "-" {
				return "stdin"
			}
			return nameOf(files[i])
		}
	}
	stem := func(path string) string {
		base := filepath.Base(path)
		if at := strings.LastIndex(base, ".pcap"); at > 0 {
			return base[:at]
		}
		return base
	}
	folder := func(path string) string {
		whole, _ := filepath.Abs(path)
		return filepath.Base(filepath.Dir(whole))
	}
	return firstDistinct(len(names), unless(stem), unless(filepath.Base), unless(folder),
		unless(func(path string) string { return folder(path) + "/" + stem(path) }))
}

// labels names the groups by the trait that tells them apart.
func (sp *splitter) labels(groups []group, t Trait) []string {
	at := func(i int) place { return groups[i][0].samples[0].place }
	mirror := func(i int) decode.Mirror { return sp.mirror(groups[i][0]) }
	switch t {
	case ByInterface:
		return firstDistinct(len(groups), func(i int) string { return sp.interfaceName(at(i)) },
			func(i int) string { return fmt.Sprint("interface ", at(i).iface) })
	case BySession:
		session := func(i int) string {
			if at(i).mirror == 0 {
				return "unmirrored"
			}
			return fmt.Sprint("session ", mirror(i).Session)
		}
		both := func(i int) string { return Join(mirror(i).Source, session(i)) }
		if !slices.ContainsFunc(groups, func(g group) bool { return sp.mirror(g[0]).Source != mirror(0).Source }) {
			return firstDistinct(len(groups), session)
		}
		return firstDistinct(len(groups), func(i int) string { return mirror(i).Source }, both)
	case ByDirection:
		names := map[decode.Flags]string{decode.Ingress: "ingress", decode.Egress: "egress", 0: "no direction"}
		return firstDistinct(len(groups), func(i int) string { return names[at(i).direction] })
	case ByTTL:
		return firstDistinct(len(groups), func(i int) string { return fmt.Sprint("TTL ", at(i).ttl) })
	}
	busiest := make([]place, len(groups))
	for i, g := range groups {
		busiest[i] = g.busiest()
	}
	from := func(i int) string { return "link " + net.HardwareAddr(busiest[i].src[:]).String() }
	return firstDistinct(len(groups), func(i int) string { return fmt.Sprint("TTL ", busiest[i].ttl) }, from,
		func(i int) string { return from(i) + "-" + net.HardwareAddr(busiest[i].dst[:]).String() })
}

func (sp *splitter) interfaceName(at place) string {
	if int(at.file) < len(sp.inputs) && int(at.iface) < len(sp.inputs[at.file].Interfaces) {
		return sp.inputs[at.file].Interfaces[at.iface].Name
	}
	return ""
}

// busiest returns the place of most of a group's samples. Acknowledgements count for less than data.
func (g group) busiest() (best place) {
	counts := map[place]int{}
	for _, s := range g.samples() {
		if counts[s.place] += 2 - one(s.answer); counts[s.place] > counts[best] {
			best = s.place
		}
	}
	return best
}
