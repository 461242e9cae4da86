package decode

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// maxTunnels is how many tunnels deep a frame is followed. A mirror of an
// overlay, carried in an overlay, makes three.
const maxTunnels = 4

// walker goes through one frame's headers, outermost first. Each step takes the
// offset of its header in data, and returns what the frame turned out to be.
type walker struct {
	p    *Packet
	data []byte // what was captured, less anything after a tunnel's packet

	frame     int    // where the innermost frame starts
	wire      int    // where it ended on the wire; at least len(data)
	network   int    // where the innermost IP header or GRH starts
	headerEnd int    // where the last header that was read ends
	fragment  bool   // only the first fragment of an IP packet is here
	quoting   bool   // this is the packet that an ICMP error quotes
	reached   string // the protocol of a frame of kind Other, if it has a name
	depth     int    // tunnels entered
	copied    int    // mirror headers passed

	index    int32        // of the packet in its block
	copies   []mirrorCopy // for the caller to account for, and to clear
	controls *controlPool // nil outside a block

	port  uint16
	icrc  bth.ICRC
	cuts  cutModel
	hints hintCounts

	tracing bool // fill in trace
	trace   Layout
	scratch Packet // for decoding whose result is not wanted
}

func (w *walker) walk(r *capture.Record, p *Packet) {
	control := p.Control
	*p = Packet{}
	p.Time, p.Frame, p.Interface, p.Control = r.Time, r.ID, r.Interface, control
	p.Flags = directionFlag(r.Direction)
	w.p, w.data, w.wire = p, r.Data, max(int(min(r.Length, math.MaxInt32)), len(r.Data))
	w.frame, w.headerEnd, w.depth, w.copied, w.fragment, w.reached = 0, 0, 0, 0, false, ""
	if r.LinkType == capture.LinkEthernet {
		p.Kind = w.ethernet(0)
	} else {
		p.Kind = w.link(r.LinkType)
	}
	if p.Length = uint16(min(w.wire-w.frame, math.MaxUint16)); p.Kind == Other && !w.tracing {
		w.hints.others.add(OtherTraffic{cmp.Or(w.reached, "other"), 1, uint64(p.Length), p.Src.IP(), p.Dst.IP(), p.Length})
	}
}

func directionFlag(d capture.Direction) Flags {
	switch d {
	case capture.Inbound:
		return Ingress
	case capture.Outbound:
		return Egress
	}
	return 0
}

// header returns the size bytes at offset at, or nil if they were not captured.
func (w *walker) header(at, size int) []byte {
	w.headerEnd = at + size
	if at+size > len(w.data) {
		return nil
	}
	return w.data[at : at+size]
}

// note records the name of a tag or tunnel.
func (w *walker) note(encapsulation string) {
	if w.tracing {
		w.trace.Encapsulations = append(w.trace.Encapsulations, encapsulation)
	}
}

// other ends the walk at a protocol of no interest.
func (w *walker) other(protocol string) Kind {
	if w.reached = protocol; w.tracing {
		w.trace.Protocol = protocol
	}
	return Other
}

// control returns the packet's Control, which it gets on first need.
func (w *walker) control() *Control {
	if w.p.Control == nil {
		w.p.Control = w.controls.take(w.index)
	}
	return w.p.Control
}

func be16(b []byte) uint16 { return binary.BigEndian.Uint16(b) }
func be32(b []byte) uint32 { return binary.BigEndian.Uint32(b) }
