package sequence

import "github.com/roce-pcap/roce-pcap/decode/bth"

// Trait is what the tracker needs to know of an opcode.
type Trait struct {
	Flags   Flags
	Message Message // the kind of message that this packet completes
	family  Message // and the kind that it is part of
}

// Flags place an opcode in its transport and its message.
type Flags uint8

// The flags.
const (
	Request   Flags = 1 << iota // takes PSNs of its sender's own space: RC, XRC and UC
	ReadData                    // an RC or XRC READ response
	Answer                      // an RC or XRC ACK, NAK or atomic result
	Reliable                    // RC or XRC
	Full                        // FIRST or MIDDLE: carries exactly the path MTU, and more follows
	Continues                   // MIDDLE or LAST: follows another packet of its message
)

// Is reports whether any of the flags is set.
func (t Trait) Is(flags Flags) bool { return t.Flags&flags != 0 }

// Message is a kind of message.
type Message uint8

// The kinds of message, and their number.
const (
	NoMessage Message = iota
	Send
	Write
	Read
	Atomic
	MessageKinds
)

// TraitOf looks an opcode up.
func TraitOf(opcode bth.Opcode) Trait { return traits[opcode] }

// traits is indexed by opcode, and never written.
var traits = func() (table [256]Trait) {
	for i := range table {
		opcode := bth.Opcode(i)
		t := operationTrait(opcode.Operation())
		switch transport := opcode.Transport(); {
		case (transport == bth.RC || transport == bth.XRC) && t.Flags != 0:
			table[i] = Trait{t.Flags | Reliable, t.Message, familyOf(opcode.Operation(), t)}
		case transport == bth.UC && opcode.Operation() < bth.ReadRequest:
			table[i] = t
		case transport == bth.UD:
			table[i].Message = Send
		}
	}
	return table
}()

func operationTrait(operation bth.Opcode) Trait {
	switch operation {
	case bth.SendFirst, bth.WriteFirst:
		return Trait{Flags: Request | Full}
	case bth.SendMiddle, bth.WriteMiddle:
		return Trait{Flags: Request | Full | Continues}
	case bth.SendLast, bth.SendLastImmediate, bth.SendLastInvalidate:
		return Trait{Flags: Request | Continues, Message: Send}
	case bth.SendOnly, bth.SendOnlyImmediate, bth.SendOnlyInvalidate:
		return Trait{Flags: Request, Message: Send}
	case bth.WriteLast, bth.WriteLastImmediate:
		return Trait{Flags: Request | Continues, Message: Write}
	case bth.WriteOnly, bth.WriteOnlyImmediate, bth.AtomicWrite:
		return Trait{Flags: Request, Message: Write}
	case bth.ReadRequest:
		return Trait{Flags: Request, Message: Read}
	case bth.CompareSwap, bth.FetchAdd:
		return Trait{Flags: Request, Message: Atomic}
	case bth.Flush:
		return Trait{Flags: Request}
	case bth.ReadResponseFirst:
		return Trait{Flags: ReadData | Full}
	case bth.ReadResponseMiddle:
		return Trait{Flags: ReadData | Full | Continues}
	case bth.ReadResponseLast:
		return Trait{Flags: ReadData | Continues}
	case bth.ReadResponseOnly:
		return Trait{Flags: ReadData}
	case bth.Acknowledge, bth.AtomicAcknowledge:
		return Trait{Flags: Answer}
	}
	return Trait{}
}

func familyOf(operation bth.Opcode, t Trait) Message {
	switch {
	case t.Is(ReadData):
		return Read
	case operation <= bth.SendMiddle:
		return Send
	case t.Is(Full):
		return Write
	}
	return t.Message
}
