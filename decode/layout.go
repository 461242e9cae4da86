package decode

import "github.com/roce-pcap/roce-pcap/capture"

// Layout says where the parts of a frame lie, as offsets into [capture.Record.Data].
type Layout struct {
	// HeaderEnd is where the headers end and user data may begin. A frame cut
	// there decodes as it did whole, but for its ICRC. It includes the bodies of
	// pause and LLDP frames, and a CM message up to the last field that is read.
	HeaderEnd int
	// BTH is where the base transport header starts; 0 unless the frame is RoCE.
	BTH int
	// Encapsulations names the tags and tunnels around the packet, outermost first.
	Encapsulations []string
	// Parts lists where addresses and checksums lie, outermost first. Some may reach past what was captured.
	Parts []Part
	// Protocol names the last header reached in a frame of kind Other, such as "ARP" or "TCP".
	Protocol string
}

// Part is a header, or the stretch [Start, End) that its checksum covers.
type Part struct {
	Kind       PartKind
	Start, End int
}

// PartKind says what a [Part] holds.
type PartKind uint8

// The kinds of part.
const (
	MACAddresses    PartKind = iota // destination, then source
	LinkAddress                     // a Linux cooked header's
	IPv4Header                      // with its options
	IPv6Header                      // or a GRH
	RoutingHeader                   // SRv6's among them
	ExtensionHeader                 // any other of IPv6's
	UDPHeader
	GREHeader
	ICMPHeader
	GeneveOptions
	LLDPElements
	Opaque // a mirror's header that is not understood
)

func extensionPart(protocol uint8) PartKind {
	if protocol == protocolRouting {
		return RoutingHeader
	}
	return ExtensionHeader
}

func (w *walker) mark(kind PartKind, start, end int) {
	if w.tracing {
		w.trace.Parts = append(w.trace.Parts, Part{kind, start, end})
	}
}

// Layout takes r apart again, more slowly than Decode and without counting it.
func (d *Decoder) Layout(r *capture.Record) Layout {
	if d.inspector == nil {
		d.inspector = &walker{port: d.port, tracing: true}
	}
	w := d.inspector
	w.trace, w.copies = Layout{}, w.copies[:0]
	w.walk(r, &w.scratch)
	w.trace.HeaderEnd = min(w.headerEnd, len(r.Data))
	return w.trace
}
