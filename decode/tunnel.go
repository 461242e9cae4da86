package decode

import "fmt"

// The overlays' UDP ports (RFC 7348, RFC 8926).
const (
	portVXLAN      = 4789
	portLinuxVXLAN = 8472
	portGeneve     = 6081

	portUltraEthernet = 4793 // it has no BTH

	overlaySize = 8 // bytes in a VXLAN header, and in Geneve's before its options
)

// GRE's flags (RFC 2784, RFC 2890).
const (
	greChecksum = 0x8000
	greRouting  = 0x4000
	greKey      = 0x2000
	greSequence = 0x1000
	greVersion  = 0x0007
)

// Sizes in bytes of what mirrors put between GRE and the frame (draft-foschiano-erspan).
const (
	erspan2Size      = 8
	erspan3Size      = 12
	erspan3Subheader = 8
	mellanoxSize     = 22
)

// confine leaves out whatever follows a tunnel's packet, such as the outer frame's FCS.
func (w *walker) confine(end int) {
	w.wire, w.data = min(w.wire, end), w.data[:min(len(w.data), end)]
}

// enter starts on the frame inside a tunnel, and forgets the one around it.
// It reports whether the frame lies within maxTunnels.
func (w *walker) enter(at int) bool {
	w.depth++
	w.frame, w.headerEnd = min(at, w.wire), at
	p := w.p
	p.Flags &^= IPv6 | Tagged | HasMAC
	p.SrcMAC, p.DstMAC, p.VLAN, p.PCP = MAC{}, MAC{}, 0, 0
	p.Src, p.Dst = Addr{}, Addr{}
	return w.depth <= maxTunnels
}

func (w *walker) tooDeep() Kind {
	w.hints.tooDeep++
	return w.other("tunnels nested too deep")
}

func (w *walker) enterOverlay(at int, vni uint32) bool {
	p := w.p
	if !p.Has(Overlay) { // the fabric sees and marks the outermost header
		p.OuterTOS = p.TOS
	}
	if vni != 0 {
		p.Tunnel = vni
	}
	p.Flags |= Overlay
	return w.enter(at)
}

// enterMirror also forgets what the outer headers said, which is about the copy's own journey.
func (w *walker) enterMirror(at int, c *mirrorCopy) bool {
	w.note(c.kind.String())
	c.source, c.destination = w.p.Src, w.p.Dst
	w.addCopy(c)
	w.p.Flags = w.p.Flags&MirrorCut | Mirrored
	w.p.Tunnel, w.p.OuterTOS = 0, 0
	return w.enter(at)
}

func (w *walker) addCopy(c *mirrorCopy) {
	if w.copied++; w.copied <= maxTunnels+1 {
		c.packet = w.index
		w.copies = append(w.copies, *c)
	}
}

// udpPayload goes on to a datagram that is not addressed to a RoCE port.
func (w *walker) udpPayload(port uint16, at, end int) Kind {
	if port != portVXLAN && port != portLinuxVXLAN && port != portGeneve {
		if port == portUltraEthernet {
			return w.other(UltraEthernet)
		} else if w.reached = "UDP"; w.resemblesRoCE(at, end) {
			w.hints.ports.add(port)
		}
		if w.tracing {
			return w.other(fmt.Sprintf("UDP to port %d", port))
		}
		return Other
	}
	w.confine(end)
	h := w.header(at, overlaySize)
	if h == nil {
		return Clipped
	}
	const hasVNI = 0x08
	inner, etherType := at+overlaySize, uint16(typeBridged)
	switch {
	case port == portGeneve && h[0]>>6 == 0:
		w.note("Geneve")
		inner, etherType = inner+4*int(h[0]&0x3f), be16(h[2:])
		w.mark(GeneveOptions, at+overlaySize, inner)
	case port != portGeneve && h[0]&hasVNI != 0:
		w.note("VXLAN")
	default:
		w.headerEnd = at
		return w.other("UDP")
	}
	return w.overlaid(inner, be32(h[4:])>>8, etherType)
}

func (w *walker) overlaid(at int, vni uint32, etherType uint16) Kind {
	switch {
	case !w.enterOverlay(at, vni):
		return w.tooDeep()
	case at > len(w.data):
		return Clipped
	case etherType == typeBridged:
		return w.ethernet(at)
	}
	return w.payload(at, etherType)
}

func (w *walker) gre(at, end int) Kind {
	w.confine(end)
	h := w.header(at, 4)
	if h == nil {
		return Clipped
	}
	flags, protocol := be16(h), be16(h[2:])
	if flags&(greRouting|greVersion) != 0 {
		return w.other("GRE")
	}
	keyAt := 4 + 4*count(flags&greChecksum != 0)
	sequenceAt := keyAt + 4*count(flags&greKey != 0)
	if h = w.header(at, sequenceAt+4*count(flags&greSequence != 0)); h == nil {
		return Clipped
	}
	var c mirrorCopy
	if flags&greKey != 0 {
		c.session = be32(h[keyAt:])
	}
	if flags&greSequence != 0 {
		c.sequence, c.hasSequence = be32(h[sequenceAt:]), true
	}
	return w.grePayload(at+len(h), protocol, &c)
}

func (w *walker) grePayload(at int, protocol uint16, c *mirrorCopy) Kind {
	switch {
	case protocol == typeERSPAN3, protocol == typeERSPAN && c.hasSequence:
		return w.erspan(at, c)
	case protocol == typeERSPAN:
		c.kind = mirrorERSPAN1
	case protocol == typeBridged:
		c.kind = mirrorGRE
	case protocol == typeMellanox:
		c.kind = mirrorMellanox
	case protocol == typeArista:
		return w.aristaMirror(at, c)
	case protocol == typeIPv4, protocol == typeIPv6, protocol == typeMPLS:
		w.note("GRE")
		return w.overlaid(at, 0, protocol)
	default:
		return w.undecodedMirror()
	}
	// SONiC lets the operator choose the protocol number, whatever header the
	// switch writes, so the number only says which offset to try first.
	usual := mellanoxSize * count(c.kind == mirrorMellanox)
	inner := at + usual
	for _, skip := range [...]int{usual, 0, erspan2Size, mellanoxSize} {
		if w.isEthernet(at + skip) {
			inner = at + skip
			break
		}
	}
	w.mark(Opaque, at, inner)
	if !w.enterMirror(inner, c) {
		return w.tooDeep()
	}
	return w.ethernet(inner)
}

func (w *walker) undecodedMirror() Kind {
	w.hints.undecodedMirror++
	return w.other("mirror or GRE payload of an unknown type")
}

// What an ERSPAN III header says that it carries.
const (
	erspanEthernet = 0
	erspanIP       = 2
)

// erspanHeader is what ERSPAN says about the frame that it carries.
type erspanHeader struct {
	size           int // 0 for an unknown version
	flags          Flags
	vlan           uint16 // with pcp, zero unless Tagged
	pcp, frameType uint8
}

// readERSPAN reads a whole type II or III header, which start alike, and fills in the session.
func readERSPAN(h []byte, c *mirrorCopy) erspanHeader {
	const wasTagged = 2 // type II's encapsulation: the tag was taken off
	e := erspanHeader{flags: MirrorCut * Flags(h[2]>>2&1)}
	c.session = uint32(be16(h[2:]) & 0x3ff)
	var tagged bool
	switch h[0] >> 4 {
	case 1:
		c.kind, e.size, tagged = mirrorERSPAN2, erspan2Size, h[2]>>3&3 == wasTagged
	case 2:
		c.kind, c.engine, c.stamp = mirrorERSPAN3, uint8(be16(h[10:])>>4&0x3f), erspanStamp(be32(h[4:]), h[11]>>1&3)
		e.size, e.frameType = erspan3Size+erspan3Subheader*int(h[11]&1), h[10]>>2&0x1f
		e.flags |= [...]Flags{Ingress, Egress}[h[11]>>3&1]
		// Type III does not say whether there was a tag. Switches fill in the
		// port's VLAN for untagged frames too, but then leave the priority zero.
		tagged = h[2]>>5 != 0
	}
	if tagged {
		e.flags, e.vlan, e.pcp = e.flags|Tagged, be16(h)&0xfff, h[2]>>5
	}
	return e
}

func (w *walker) erspan(at int, c *mirrorCopy) Kind {
	h := w.header(at, erspan2Size)
	if h != nil && h[0]>>4 == 2 {
		h = w.header(at, erspan3Size)
	}
	if h == nil {
		return Clipped
	}
	e := readERSPAN(h, c)
	if e.size == 0 {
		return w.undecodedMirror()
	}
	if !w.enterMirror(at+e.size, c) {
		return w.tooDeep()
	}
	w.p.Flags, w.p.VLAN, w.p.PCP = w.p.Flags|e.flags, e.vlan, e.pcp
	switch e.frameType {
	case erspanEthernet:
		return w.ethernet(at + e.size)
	case erspanIP:
		return w.ip(at + e.size)
	}
	return w.undecodedMirror()
}

// aristaHeader returns an Arista timestamp header, which ends with an EtherType.
// If it returns nil, kind says why.
func (w *walker) aristaHeader(at int, c *mirrorCopy) (h []byte, kind Kind) {
	if h = w.header(at, 4); h == nil {
		return nil, Clipped
	}
	const inFrame, inGRE = 1, 3
	const longSeconds, shortSeconds = 0x10, 0x20
	subtype, format := be16(h), h[3]&0xf0
	if subtype != inFrame && subtype != inGRE || format != longSeconds && format != shortSeconds {
		return nil, w.undecodedMirror()
	}
	if h = w.header(at, 12+2*count(format == longSeconds)); h == nil {
		return nil, Clipped
	}
	// The seconds are not needed: the capture's clock tells how many have passed.
	c.kind, c.stamp = mirrorArista, stamp{value: int64(be32(h[len(h)-6:])), unit: unitSubsecond}
	return h, Other
}

func (w *walker) aristaTag(at int) ([]byte, Kind) {
	var c mirrorCopy
	h, kind := w.aristaHeader(at, &c)
	if h != nil {
		w.note(c.kind.String())
		w.addCopy(&c)
	}
	return h, kind
}

func (w *walker) aristaMirror(at int, c *mirrorCopy) Kind {
	h, kind := w.aristaHeader(at, c)
	if h == nil {
		return kind
	}
	at += len(h)
	if !w.enterMirror(at, c) {
		return w.tooDeep()
	}
	if etherType := be16(h[len(h)-2:]); etherType != typeBridged {
		return w.payload(at, etherType)
	}
	return w.ethernet(at)
}
