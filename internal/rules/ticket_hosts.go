package rules

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/logs"
)

// directory ties addresses to hosts. Logs know a host by name and GID, counters by name, and captures by address.
type directory struct {
	names     map[netip.Addr]string
	addresses map[string][]netip.Addr
	// sockets gives a GID's TCP set-up address, which all of a host's cards share.
	sockets map[netip.Addr]netip.Addr
}

func (f *Facts) directory() *directory {
	if f.hostNames != nil {
		return f.hostNames
	}
	d := &directory{names: map[netip.Addr]string{}, addresses: map[string][]netip.Addr{}, sockets: map[netip.Addr]netip.Addr{}}
	f.hostNames = d
	if f.Logs != nil {
		for _, e := range f.Logs.Events {
			d.tie(e.Host, e.Local)
		}
	}
	for _, host := range f.hostsConfigured() {
		for _, port := range host.Ports {
			d.tie(host.Name, port.Addresses()...)
		}
	}
	for _, party := range hostsAmong(f.Parties) {
		d.tie(party.Point, party.Addresses...)
		for _, port := range party.Ports {
			d.tie(party.Point, port.Addresses...)
		}
	}
	if f.Logs != nil {
		d.addSockets(f.Logs)
	}
	return d
}

// tie gives addresses to a host. The first to claim one keeps it.
func (d *directory) tie(host string, addresses ...netip.Addr) {
	for _, a := range addresses {
		if host != "" && a.IsValid() && d.names[a] == "" {
			d.names[a], d.addresses[host] = host, append(d.addresses[host], a)
		}
	}
}

func (d *directory) addSockets(digest *logs.Digest) {
	for socket, host := range digest.Sockets {
		d.names[socket] = cmp.Or(d.names[socket], host)
	}
	for _, e := range digest.Events {
		if !e.Peer.IsValid() || !e.Socket.IsValid() || d.sockets[e.Peer].IsValid() || e.Host != "" && d.names[e.Socket] == e.Host {
			continue
		}
		if d.sockets[e.Peer] = e.Socket; d.names[e.Socket] == "" {
			d.names[e.Socket] = d.names[e.Peer]
		}
	}
	for _, e := range digest.Events {
		d.tie(d.names[d.sockets[e.Peer]], e.Peer)
	}
}

// endpoint is one end of what a log's line reports, as far as it is known.
type endpoint struct {
	name        string
	gid, socket netip.Addr
	file        string // set for the end that wrote the line
}

func (d *directory) reporter(e *logs.Event) endpoint {
	return endpoint{name: cmp.Or(e.Host, d.names[e.Local]), gid: e.Local, socket: d.sockets[e.Local], file: e.File}
}

func (d *directory) peer(e *logs.Event) endpoint {
	end := endpoint{name: d.names[e.Peer], gid: e.Peer, socket: d.sockets[e.Peer]}
	if !e.Peer.IsValid() {
		end.name, end.socket = d.names[e.Socket], e.Socket
	}
	return end
}

// id is equal for the ends that are on one host, and empty for a peer of which nothing is known.
func (e endpoint) id() string {
	return cmp.Or(e.name, addressText(e.socket), addressText(e.gid), e.file)
}

// host is how a finding's Hosts and Culprit name the end: as a capture would, where that is known.
func (e endpoint) host() string { return cmp.Or(addressText(e.gid), e.name) }

func (e endpoint) String() string {
	switch {
	case e.name != "" && e.gid.IsValid():
		return e.name + " (" + e.gid.String() + ")"
	case e.host() != "":
		return e.host()
	case e.file != "":
		return "the host in " + e.file
	case e.socket.IsValid():
		return "the peer whose TCP set-up address is " + e.socket.String()
	}
	return "a peer that the log does not name"
}

// subject is String for the start of a sentence. A host's name keeps its case.
func (e endpoint) subject() string {
	if rest, isDescribed := strings.CutPrefix(e.String(), "the "); isDescribed && e.host() == "" {
		return "The " + rest
	}
	return e.String()
}

// otherNames returns what else the end's host is called.
func (d *directory) otherNames(e endpoint) []string {
	names := []string{e.name}
	if !e.gid.IsValid() {
		names = append(names, each(d.addresses[e.name], netip.Addr.String)...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == e.host() })
}

func addressText(a netip.Addr) string {
	if !a.IsValid() {
		return ""
	}
	return a.String()
}
