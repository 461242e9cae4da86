package decode

import (
	"cmp"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// Options adjusts a [Decoder]. The zero value is ready to use.
type Options struct {
	Port uint16 // a UDP destination port that carries RoCE, beside 4791
}

// A Decoder decodes the frames of one capture point, in order. It follows the
// mirror sessions among them, and is not safe for concurrent use; see [Block] for that.
type Decoder struct {
	port      uint16
	walker    walker
	mirrors   mirrorTable
	inspector *walker // made on first use
}

// NewDecoder returns a decoder that has seen no frame.
func NewDecoder(options Options) *Decoder {
	port := cmp.Or(options.Port, bth.UDPPort)
	return &Decoder{port: port, walker: walker{port: port}}
}

// Decode overwrites p with what r holds, and checks the ICRC of a whole packet.
// An odd frame is not an error: p.Kind says what it is. It allocates only for
// p.Control's first use and for a mirror session's first frame.
func (d *Decoder) Decode(r *capture.Record, p *Packet) {
	w := &d.walker
	if w.copies = w.copies[:0]; !w.shortcut(r, p) {
		w.walk(r, p)
	}
	for i := range w.copies {
		d.mirrors.add(&w.copies[i], r.Time, p)
	}
}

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
	// Protocol names the last header reached in a frame of kind Other, such as "ARP" or "TCP".
	Protocol string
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
