package compare

import (
	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/topology"
)

// halfOf identifies a packet's half connection. Its CNPs count as a half of their own, since they
// have their own source port, and so their own path, and their own queue. So do the management
// datagrams from each source port, which all go to one queue pair.
func halfOf(p *decode.Packet) uint64 {
	id := topology.HalfID(&p.Src, &p.Dst, p.DestQP)
	if p.Opcode == bth.CNP {
		return id ^ cnpHalf
	} else if p.DestQP == managementQP {
		return id ^ cnpHalf*uint64(p.SrcPort)*2
	}
	return id
}

// cnpHalf turns a half's ID into that of its CNPs, and back. It is even, so that no ID becomes 0.
const cnpHalf = 0x9e3779b97f4a7c16

// hosts is an ordered pair of hosts.
type hosts struct{ src, dst decode.Addr }

func (h hosts) reverse() hosts { return hosts{h.dst, h.src} }

func (h hosts) route() analyze.Route { return analyze.Route{Src: h.src.IP(), Dst: h.dst.IP()} }

// class sorts packets by what can prove their delivery.
type class uint8

const (
	request  class = iota // reliable, so a response acknowledges it
	readData              // the requester retries if it is lost
	datagram              // unreliable data
	acknowledgement
	notification
	management
	classes
)

func classOf(p *decode.Packet) class {
	c := opcodeClasses[p.Opcode]
	if c == datagram && p.IsManagement() {
		return management
	}
	return c
}

// opcodeClasses is never written.
var opcodeClasses = func() (table [256]class) {
	for opcode := range table {
		table[opcode] = opcodeClass(bth.Opcode(opcode))
	}
	return table
}()

func opcodeClass(opcode bth.Opcode) class {
	transport, operation := opcode.Transport(), opcode.Operation()
	switch {
	case opcode == bth.CNP:
		return notification
	case transport == bth.UD:
		return datagram
	case operation == bth.Acknowledge || operation == bth.AtomicAcknowledge:
		return acknowledgement
	case transport != bth.RC && transport != bth.XRC:
		return datagram
	case opcode.IsResponse():
		return readData
	}
	return request
}

// sequenced reports whether packets of the class are resent under the same PSN.
func (c class) sequenced() bool { return c <= readData }

func (c class) role() analyze.Role {
	switch c {
	case acknowledgement:
		return analyze.RoleACK
	case notification:
		return analyze.RoleCNP
	case management:
		return analyze.RoleCM
	}
	return analyze.RoleData
}
