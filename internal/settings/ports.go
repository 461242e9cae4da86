package settings

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Host is the settings of one host or switch.
type Host struct {
	// Name is empty if no input gives one. File is the first input that speaks of it.
	Name, File string
	Switch     bool
	// Ports are in the order met. One with no Device holds what was stated without naming a port.
	Ports   []*Port
	unnamed *Port
	byName  map[string]*Port
}

// Port is the settings of one port, under all its names.
type Port struct {
	Host *Host
	// Device is the name that it was first given. RDMA and Netdev are its two names, where known.
	Device, RDMA, Netdev string
	latest               map[slot]*Setting
	gids                 []*Setting
}

// slot is the place of a setting, in which a later one replaces an earlier.
type slot struct {
	name Name
	key  int
}

// Hosts gathers settings by host and port. A netdev and its RDMA device are one port where some input ties them.
func Hosts(all []Setting) []*Host {
	type identity struct {
		name     string
		isSwitch bool
	}
	var hosts []*Host
	byName := map[identity]*Host{}
	hostOf := func(s *Setting) *Host {
		id := identity{s.Host, s.Switch}
		if byName[id] == nil {
			byName[id] = &Host{Name: s.Host, File: s.File, Switch: s.Switch, byName: map[string]*Port{}}
			hosts = append(hosts, byName[id])
		}
		return byName[id]
	}
	for i := range all {
		if s, h := &all[i], hostOf(&all[i]); s.Name == Netdev && s.Text != "" {
			p := h.port(s.place())
			p.RDMA, p.Netdev = s.Device, s.Text
			if h.byName[s.Text] == nil {
				h.byName[s.Text] = p
			}
		}
	}
	for i := range all {
		hostOf(&all[i]).port(all[i].place()).keep(&all[i])
	}
	return hosts
}

// place names the setting's port, as in "mlx5_0" or "mlx5_0/2".
func (s *Setting) place() string {
	switch {
	case s.Port <= 1:
		return s.Device
	case s.Device == "":
		return "port " + strconv.Itoa(s.Port)
	}
	return s.Device + "/" + strconv.Itoa(s.Port)
}

func (h *Host) port(name string) *Port {
	if h.byName[name] == nil {
		p := &Port{Host: h, Device: name, latest: map[slot]*Setting{}}
		if h.byName[name], h.Ports = p, append(h.Ports, p); name == "" {
			h.unnamed = p
		}
	}
	return h.byName[name]
}

func (p *Port) keep(s *Setting) {
	switch s.Name {
	case DSCPMap:
		for _, dscp := range s.Values {
			p.latest[slot{DSCPMap, dscp}] = s
		}
		p.latest[slot{DSCPMap, anyDSCP}] = s
	case Firmware:
		p.latest[slot{Firmware, slices.Index([]string{NextBoot, Current}, s.Text)}] = s
	case GID:
		p.gids = append(p.gids, s)
		fallthrough
	default:
		p.latest[slot{s.Name, s.Key}] = s
	}
}

// anyDSCP is the key under which a port notes that it has a DSCP map.
const anyDSCP = -1

// Own returns what was stated of this very port, or nil. The key of a [DSCPMap] is a DSCP, and that of
// [Firmware] is 1 for the current value and 0 for that of the next boot.
func (p *Port) Own(name Name, key int) *Setting { return p.latest[slot{name, key}] }

// Get is [Port.Own], or else what was stated of the host without naming a port.
func (p *Port) Get(name Name, key int) *Setting {
	if s := p.Own(name, key); s != nil || p.Host.unnamed == nil {
		return s
	}
	return p.Host.unnamed.Own(name, key)
}

// CarriesRoCE is false of a port that is known to be down or InfiniBand.
func (p *Port) CarriesRoCE() bool {
	state, layer := p.Own(State, 0), p.Own(LinkLayer, 0)
	return (state == nil || state.Text != "down") && (layer == nil || layer.Text != "InfiniBand")
}

// IgnoresDSCP returns the setting by which the port does not look at the DSCP, or nil.
func (p *Port) IgnoresDSCP() *Setting {
	trust := p.Get(Trust, 0)
	if trust == nil || p.Get(RoCEPriority, 0) != nil || strings.Contains(trust.Text, "dscp") || trust.Text == "both" || trust.Text == "" {
		return nil
	}
	return trust
}

// Priority returns the priority that the port gives RoCE with a DSCP, and the setting that says so; nil if none does.
func (p *Port) Priority(dscp int) (int, *Setting) {
	if p.IgnoresDSCP() != nil {
		return 0, nil
	}
	if s := p.Get(DSCPMap, dscp); s != nil {
		return s.Key, s
	}
	if s := p.Get(RoCEPriority, 0); s != nil && s.Value() >= 0 {
		return s.Value(), s
	}
	if trust := p.Get(Trust, 0); trust != nil && !p.Host.Switch && p.Get(DSCPMap, anyDSCP) == nil {
		return dscp / 8, trust // mlx5's map, until it is changed
	}
	return 0, nil
}

// MapsDSCP reports whether any entry of the port's DSCP map is known.
func (p *Port) MapsDSCP() bool { return p.Get(DSCPMap, anyDSCP) != nil }

// GIDs returns the port's GID table, in the order stated.
func (p *Port) GIDs() []*Setting { return p.gids }

// Routable reports whether a [GID] can pass a router: it is of RoCEv2, and not link-local.
func (s *Setting) Routable() bool {
	a, err := netip.ParseAddr(s.Text)
	return err == nil && s.Value() == 2 && !a.IsLinkLocalUnicast()
}

// Addresses returns those of the port's GIDs, without repeats.
func (p *Port) Addresses() []netip.Addr {
	var all []netip.Addr
	for _, gid := range p.gids {
		if a, err := netip.ParseAddr(gid.Text); err == nil && !a.IsUnspecified() {
			all = append(all, a)
		}
	}
	slices.SortFunc(all, netip.Addr.Compare)
	return slices.Compact(all)
}

// Label names the host in a sentence.
func (h *Host) Label() string {
	if h.Switch {
		return cmp.Or(h.Name, "the switch in "+h.File)
	}
	return cmp.Or(h.Name, "the host in "+h.File)
}
