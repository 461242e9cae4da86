package decode

import (
	"cmp"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// ICMPCause is why a router or host refused a packet.
type ICMPCause uint8

// The causes. An [ICMP]'s Code tells the kinds of Unreachable apart.
const (
	TooBig ICMPCause = 1 + iota
	TimeExceeded
	Unreachable
)

// String names the cause as it is in a report.
func (c ICMPCause) String() string {
	return [...]string{"", "too-big", "time-exceeded", "unreachable"}[c]
}

// icmpSize is the header's length in both versions. The quoted packet follows it.
const icmpSize = 8

// icmpOf reads the header of an error (RFC 792, RFC 1191, RFC 4443). Its Cause is 0 for any other message.
func icmpOf(h []byte, protocol uint8) ICMP {
	const fragmentationNeeded = 4
	e, kind := ICMP{Code: h[1]}, h[0]
	switch v4 := protocol == protocolICMP; {
	case v4 && kind == 3 && e.Code == fragmentationNeeded:
		e.Cause, e.MTU = TooBig, uint32(be16(h[6:]))
	case !v4 && kind == 2:
		e.Cause, e.MTU = TooBig, be32(h[4:])
	case v4 && kind == 11, !v4 && kind == 3:
		e.Cause = TimeExceeded
	case v4 && kind == 3, !v4 && kind == 1:
		e.Cause = Unreachable
	}
	return e
}

// icmp reads an error that quotes RoCE, bare or in an overlay. One about a mirror's copy says nothing of the fabric.
func (w *walker) icmp(protocol uint8, at, end int) Kind {
	if w.quoting || at+icmpSize+ipv4Size > min(end, len(w.data)) {
		return w.other("ICMP")
	}
	e, outer, frame, wire, copies := icmpOf(w.data[at:], protocol), *w.p, w.frame, w.wire, len(w.copies)
	e.Router = outer.Src
	if e.Cause == 0 {
		return w.other("ICMP")
	}
	w.mark(ICMPHeader, at, end)
	parts, quote := len(w.trace.Parts), w.data[at+icmpSize:]
	w.confine(end)
	w.quoting = true
	kind, quoted := w.ip(at+icmpSize), *w.p
	w.quoting, w.frame, w.wire, *w.p = false, frame, wire, outer
	if kind != ICMPError || len(w.copies) > copies {
		w.copies, w.headerEnd, w.trace.Parts = w.copies[:copies], at, w.trace.Parts[:parts]
		return w.other("ICMP")
	}
	p := w.p
	p.Src, p.Dst, p.SrcPort, p.TTL = quoted.Src, quoted.Dst, quoted.SrcPort, quoted.TTL
	p.Opcode, p.DestQP, p.PSN, p.Tunnel = quoted.Opcode, quoted.DestQP, quoted.PSN, cmp.Or(quoted.Tunnel, outer.Tunnel)
	if p.Size = be16(quote[2:]); quote[0]>>4 == 6 {
		p.Size = ipv6Size + be16(quote[4:])
	}
	w.control().ICMP = e
	return ICMPError
}

// quotedBTH ends a quote. A router need quote no more than the UDP header.
func (w *walker) quotedBTH(at int) Kind {
	if at+bth.Size <= len(w.data) {
		base := (*bth.Base)(w.header(at, bth.Size))
		w.p.Opcode, w.p.DestQP, w.p.PSN = base.Opcode(), base.DestQP(), base.PSN()
	}
	return ICMPError
}
