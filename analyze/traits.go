package analyze

import "github.com/roce-pcap/roce-pcap/decode/bth"

// trait is what the trackers need to know of an opcode. One table lookup
// replaces a chain of comparisons on every packet.
type trait struct {
	flags   traitFlags
	role    role
	message message // the kind of message that this packet completes
}

type traitFlags uint8

const (
	request   traitFlags = 1 << iota // takes PSNs of its sender's own space: RC, XRC and UC
	readData                         // an RC or XRC READ response
	answer                           // an RC or XRC ACK, NAK or atomic result
	reliable                         // RC or XRC
	full                             // FIRST or MIDDLE: carries exactly the path MTU, and more follows
	continues                        // MIDDLE or LAST: follows another packet of its message
)

func (t trait) is(flags traitFlags) bool { return t.flags&flags != 0 }

type role uint8

const (
	data role = iota
	ack
	cnp
	management
)

type message uint8

const (
	noMessage message = iota
	sendMessage
	writeMessage
	readMessage
	atomicMessage
	messageKinds
)

// traits is indexed by opcode, and never written.
var traits = func() (table [256]trait) {
	for opcode := range table {
		table[opcode] = traitOf(bth.Opcode(opcode))
	}
	return table
}()

func traitOf(opcode bth.Opcode) trait {
	if opcode == bth.CNP {
		return trait{role: cnp}
	}
	t, operation := operationTrait(opcode.Operation()), opcode.Operation()
	switch transport := opcode.Transport(); {
	case transport == bth.RC, transport == bth.XRC:
		if t.flags != 0 {
			t.flags |= reliable
		}
		return t
	case transport == bth.UC && operation < bth.ReadRequest:
		return t
	case transport == bth.UD:
		return trait{message: sendMessage}
	case transport == bth.RD:
		return trait{role: t.role}
	}
	return trait{}
}

func operationTrait(operation bth.Opcode) trait {
	switch operation {
	case bth.SendFirst, bth.WriteFirst:
		return trait{flags: request | full}
	case bth.SendMiddle, bth.WriteMiddle:
		return trait{flags: request | full | continues}
	case bth.SendLast, bth.SendLastImmediate, bth.SendLastInvalidate:
		return trait{flags: request | continues, message: sendMessage}
	case bth.SendOnly, bth.SendOnlyImmediate, bth.SendOnlyInvalidate:
		return trait{flags: request, message: sendMessage}
	case bth.WriteLast, bth.WriteLastImmediate:
		return trait{flags: request | continues, message: writeMessage}
	case bth.WriteOnly, bth.WriteOnlyImmediate, bth.AtomicWrite:
		return trait{flags: request, message: writeMessage}
	case bth.ReadRequest:
		return trait{flags: request, message: readMessage}
	case bth.CompareSwap, bth.FetchAdd:
		return trait{flags: request, message: atomicMessage}
	case bth.Flush:
		return trait{flags: request}
	case bth.ReadResponseFirst:
		return trait{flags: readData | full}
	case bth.ReadResponseMiddle:
		return trait{flags: readData | full | continues}
	case bth.ReadResponseLast:
		return trait{flags: readData | continues}
	case bth.ReadResponseOnly:
		return trait{flags: readData}
	case bth.Acknowledge, bth.AtomicAcknowledge:
		return trait{flags: answer, role: ack}
	}
	return trait{}
}
