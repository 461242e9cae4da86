package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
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
		case opcode.IsResponse() && (operation == bth.Acknowledge || operation == bth.AtomicAcknowledge):
			table[i].role = ack
		}
	}
	return table
}()
