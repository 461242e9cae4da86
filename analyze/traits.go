package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// trait is what the trackers need to know of an opcode. One table lookup
// replaces a chain of comparisons on every packet.
type trait struct {
	sequence.Trait
	role role
}

type role uint8

const (
	data role = iota
	ack
	cnp
	management
)

// traits is indexed by opcode, and never written.
var traits = func() (table [256]trait) {
	for i := range table {
		opcode := bth.Opcode(i)
		table[i].Trait = sequence.TraitOf(opcode)
		operation := opcode.Operation()
		switch {
		case opcode == bth.CNP:
			table[i].role = cnp
		case opcode.IsResponse() && (operation == bth.Acknowledge || operation == bth.AtomicAcknowledge), opcode.IsMRC() && !opcode.HasPayload():
			table[i].role = ack
		}
	}
	return table
}()

// forMarks returns the trait under which a CE mark on p counts. MRC reports marks in its SACKs, so they call for no CNP.
func (t trait) forMarks(p *decode.Packet) trait {
	if p.Opcode.IsMRC() {
		t.role = ack
	}
	return t
}
