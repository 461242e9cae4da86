package fleet

import (
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

type host struct {
	Host
	order int     // its place among the names
	pairs []*pair // both ways
}

// nameHosts gives every report and every address its host.
func (m *merger) nameHosts() {
	byName := map[string]*host{}
	hostNamed := func(name string) *host {
		if byName[name] == nil {
			byName[name] = &host{Host: Host{Name: name, Addresses: []netip.Addr{}}}
		}
		return byName[name]
	}
	m.nameAfterFiles()
	m.claimAddresses()
	m.claimByElimination()
	for _, p := range m.points {
		p.host = hostNamed(p.Host)
		p.host.count(p)
		m.Reports = append(m.Reports, p.Source)
	}
	for _, ip := range slices.SortedFunc(maps.Keys(m.addresses), netip.Addr.Compare) {
		a, name := m.addresses[ip], ip.String()
		if a.owner != nil {
			name = a.owner.Host
		}
		a.host = hostNamed(name)
		a.host.Addresses = append(a.host.Addresses, ip)
	}
	for i, name := range slices.SortedFunc(maps.Keys(byName), compareNames) {
		byName[name].order = i
		m.hosts = append(m.hosts, byName[name])
	}
}

// nameAfterFiles names the reports of plain analyze: by the file's own name, or its path where that repeats.
func (m *merger) nameAfterFiles() {
	stem := func(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }
	uses := map[string]int{}
	for _, p := range m.points {
		uses[stem(filepath.Base(p.File))]++
	}
	for _, p := range m.points {
		if !p.named {
			if p.Host = stem(filepath.Base(p.File)); uses[p.Host] > 1 {
				p.Host = stem(p.File)
			}
		}
	}
}

// claimAddresses finds each address's report. Stated addresses come before
// inferred ones. An address that two named hosts both state belongs to neither.
func (m *merger) claimAddresses() {
	claims := slices.Clone(m.points)
	for _, s := range m.Missing {
		// A node that failed gives the addresses of all its devices, those that it shares with others too.
		claims = append(claims, &point{Source: Source{File: s.File, Origin: Origin{Host: s.Host, Addresses: s.Addresses}}, named: true, guessed: true})
	}
	strength := func(p *point) int {
		switch {
		case p.guessed:
			return 0
		case !p.named:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(claims, func(p, q *point) int { return strength(q) - strength(p) })
	disputed := map[*address]bool{}
	for _, p := range claims {
		for _, ip := range p.Addresses {
			switch a := m.addresses[ip]; {
			case a == nil || disputed[a]:
			case a.owner == nil:
				a.owner = p
			case !p.named:
				p.Host = a.owner.Host // another look at the same host
			case !p.guessed && a.owner.Host != p.Host:
				a.owner, disputed[a] = nil, true
			}
		}
	}
}

// claimByElimination gives a named host's capture of one pair the address that another host does not have.
func (m *merger) claimByElimination() {
	for _, p := range m.points {
		for i, ip := range p.either {
			own, peer := m.addresses[ip], m.addresses[p.either[1-i]]
			if p.named && own != nil && peer != nil && own.owner == nil && peer.owner != nil && peer.owner.Host != p.Host {
				own.owner, p.Addresses = p, []netip.Addr{ip}
			}
		}
	}
	for i := range m.views {
		v := &m.views[i]
		v.end = v.point.endOf(analyze.Route{Src: v.src.ip, Dst: v.dst.ip})
	}
}

func (h *host) count(p *point) {
	h.Reports++
	h.XOFF = stats.Some(h.XOFF.Value + p.xoff)
	if len(p.Addresses) > 0 || p.xoff == 0 {
		h.XOFFSent = stats.Some(h.XOFFSent.Value + p.xoffSent)
	}
	if p.paused.Known && (p.paused.Value > 0 || h.XOFF.Value == 0) {
		h.Paused = stats.Some(max(h.Paused.Value, p.paused.Value))
	} else if h.Paused.Value == 0 && p.xoff > 0 {
		h.Paused = stats.Maybe[int64]{} // paused, for a time that takes the link speed to know
	}
}

func filesOf(points []*point) []string {
	files := make([]string, len(points))
	for i, p := range points {
		files[i] = p.File
	}
	return sortedNames(files)
}
