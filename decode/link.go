package decode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// Link types (draft-ietf-opsawg-pcaplinktype).
const (
	linkNull       capture.LinkType = 0
	linkRawBSD     capture.LinkType = 12 // DLT_RAW, as some programs wrongly store it
	linkRawOpenBSD capture.LinkType = 14
	linkRaw        capture.LinkType = 101
	linkLoop       capture.LinkType = 108
	linkSLL        capture.LinkType = 113
	linkERF        capture.LinkType = 197
	linkIPv4       capture.LinkType = 228
	linkIPv6       capture.LinkType = 229
	linkInfiniBand capture.LinkType = 247
	linkSLL2       capture.LinkType = 276
)

// EtherTypes, which also name the payloads of GRE and Geneve.
const (
	typeIPv4       = 0x0800
	typeARP        = 0x0806
	typeERSPAN3    = 0x22eb
	typeBridged    = 0x6558
	typeVLAN       = 0x8100
	typeIPv6       = 0x86dd
	typeMPLS       = 0x8847
	typeService    = 0x88a8
	typeERSPAN     = 0x88be
	typeLLDP       = 0x88cc
	typeMACsec     = 0x88e5
	typeTTag       = 0x8905
	typeMetaData   = 0x8909
	typeVNTag      = 0x8926
	typeETag       = 0x893f
	typeMellanox   = 0x8949
	typeOldQinQ    = 0x9100
	typeArista     = 0xd28b
	leastEtherType = 0x0600 // below it the field is an 802.3 length
)

// Header sizes in bytes.
const (
	ethernetSize = 14
	sllSize      = 16
	sll2Size     = 20
	loopbackSize = 4
)

const sllOutgoing = 4 // the packet type of a frame that the host sent

func isDecoded(link capture.LinkType) bool {
	switch link {
	case capture.LinkEthernet, linkSLL, linkSLL2, linkNull, linkLoop,
		linkRaw, linkRawBSD, linkRawOpenBSD, linkIPv4, linkIPv6:
		return true
	}
	return false
}

// linkName describes a link type that is not decoded.
func linkName(link capture.LinkType) string {
	name, known := map[capture.LinkType]string{
		9: "PPP", 104: "Cisco HDLC", 105: "802.11", 127: "802.11 radiotap", 189: "USB", 220: "USB",
		239: "NFLOG", 242: "IP over InfiniBand", 253: "netlink",
		linkERF: "ERF, in which ibdump saves native InfiniBand", linkInfiniBand: "native InfiniBand",
	}[link]
	if !known {
		return fmt.Sprintf("link type %d", link)
	}
	return fmt.Sprintf("link type %d (%s)", link, name)
}

// CheckLinks returns an error for the first input that has frames and no link type that is decoded.
func CheckLinks(inputs []capture.Input) error {
	const mostNamed = 4
	for _, input := range inputs {
		usable := func(i capture.Interface) bool { return isDecoded(i.LinkType) }
		if input.Frames == 0 || len(input.Interfaces) == 0 || slices.ContainsFunc(input.Interfaces, usable) {
			continue
		}
		var names []string
		for _, i := range input.Interfaces {
			if name := linkName(i.LinkType); len(names) < mostNamed && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		return fmt.Errorf("%s: cannot decode %s; RoCE is read from Ethernet, Linux cooked and raw IP captures",
			input.Name, strings.Join(names, " or "))
	}
	return nil
}

// link starts a frame of any link type but Ethernet.
func (w *walker) link(link capture.LinkType) Kind {
	switch {
	case !isDecoded(link):
		w.hints.links.add(uint16(link))
		return UnknownLink
	case link == linkSLL:
		if h := w.header(0, sllSize); h != nil {
			w.mark(LinkAddress, 6, 14)
			return w.cooked(sllSize, be16(h[14:]), h[1], h[5], h[6:])
		}
		return Clipped
	case link == linkSLL2:
		if h := w.header(0, sll2Size); h != nil {
			w.mark(LinkAddress, 12, sll2Size)
			return w.cooked(sll2Size, be16(h), h[10], h[11], h[12:])
		}
		return Clipped
	case link == linkNull || link == linkLoop:
		return w.ip(loopbackSize)
	}
	return w.ip(0)
}

// cooked goes on from a Linux cooked header, which has only the sender's address.
func (w *walker) cooked(at int, etherType uint16, packetType, addressSize byte, address []byte) Kind {
	w.p.Flags = Ingress
	if packetType == sllOutgoing {
		w.p.Flags = Egress
	}
	if int(addressSize) == len(MAC{}) {
		w.p.SrcMAC = MAC(address)
	}
	return w.payload(at, etherType)
}

func (w *walker) ethernet(at int) Kind {
	h := w.header(at, ethernetSize)
	if h == nil {
		return Clipped
	}
	p := w.p
	p.DstMAC, p.SrcMAC = MAC(h), MAC(h[6:])
	p.Flags |= HasMAC
	w.mark(MACAddresses, at, at+12)
	etherType := be16(h[12:])
	if etherType == typeIPv4 {
		return w.ipv4(at + ethernetSize)
	}
	return w.payload(at+ethernetSize, etherType)
}

// payload passes over any tags, and goes on to what etherType names.
func (w *walker) payload(at int, etherType uint16) Kind {
	for {
		var tag []byte // it ends with the next EtherType
		switch etherType {
		case typeIPv4:
			return w.ipv4(at)
		case typeIPv6:
			return w.ipv6(at)
		case typeVLAN, typeService, typeOldQinQ:
			// The innermost tag wins: an outer one is a provider's or a mirror VLAN's.
			if tag = w.header(at, 4); tag != nil {
				w.setTag(be16(tag)&0xfff, tag[0]>>5)
			}
			w.note("VLAN")
		case typeVNTag:
			tag = w.header(at, 6)
			w.note("VN-Tag")
		case typeETag:
			tag = w.header(at, 8)
			w.note("E-Tag")
		case typeTTag: // six bytes of a Nexus switch's time
			tag = w.header(at, 8)
			w.note("ttag")
		case typeMetaData: // a version, and the number of four-byte words that follow
			if tag = w.header(at, 2); tag != nil {
				tag = w.header(at, 4+4*int(tag[1]))
			}
			w.note("Cisco MetaData")
		case typeArista:
			var kind Kind
			if tag, kind = w.aristaTag(at); tag == nil {
				return kind
			}
		default:
			return w.rarePayload(at, etherType)
		}
		if tag == nil {
			return Clipped
		}
		at, etherType = at+len(tag), be16(tag[len(tag)-2:])
	}
}

func (w *walker) setTag(vlan uint16, pcp uint8) {
	w.p.VLAN, w.p.PCP = vlan, pcp
	w.p.Flags |= Tagged
}

func (w *walker) rarePayload(at int, etherType uint16) Kind {
	switch {
	case etherType == bth.EtherType:
		return w.grh(at)
	case etherType == pfc.EtherType:
		return w.pause(at)
	case etherType == typeLLDP:
		return w.lldp(at)
	case etherType == typeMPLS:
		return w.mpls(at)
	case etherType == typeBridged:
		if !w.enter(at) {
			return w.tooDeep()
		}
		return w.ethernet(at)
	case etherType == typeARP:
		return w.other("ARP")
	case etherType == typeMACsec:
		w.hints.encrypted++
		return w.other("MACsec")
	case etherType < leastEtherType:
		return w.other("LLC")
	case w.tracing:
		return w.other(fmt.Sprintf("EtherType 0x%04x", etherType))
	}
	return Other
}

// mpls passes over a label stack. Nothing names what follows, so its first
// four bits decide, as they do in routers (RFC 4928).
func (w *walker) mpls(at int) Kind {
	w.note("MPLS")
	for bottom := false; !bottom; at += 4 {
		label := w.header(at, 5) // with the byte after it
		if label == nil {
			return Clipped
		}
		bottom = label[2]&1 != 0
	}
	if w.data[at]>>4 == 0 && w.isEthernet(at+4) { // a pseudowire's control word (RFC 4448)
		return w.rarePayload(at+4, typeBridged)
	}
	return w.ip(at)
}

// isEthernet reports whether a frame of a familiar type seems to start at offset at.
func (w *walker) isEthernet(at int) bool {
	if at+ethernetSize >= len(w.data) {
		return false
	}
	switch version := w.data[at+ethernetSize] >> 4; be16(w.data[at+12:]) {
	case typeIPv4:
		return version == 4
	case typeIPv6, bth.EtherType:
		return version == 6
	case typeVLAN, typeService, typeTTag, typeMetaData, typeARP, typeLLDP, pfc.EtherType:
		return true
	}
	return false
}
