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
