package live

import "github.com/roce-pcap/roce-pcap/decode/bth"

// transportSize returns the bytes to keep from the BTH on: the headers of a
// packet that can carry user data, and all of one that cannot.
func transportSize(op bth.Opcode) uint32 {
	const (
		reth, aeth, atomic, word, deth = 16, 4, 28, 4, 8
		// vendorHeaders is kept where the layout is not public, as with NVIDIA's DC.
		vendorHeaders = 32
	)
	size := uint32(bthSize)
	response := op.Operation() >= bth.ReadResponseFirst && op.Operation() <= bth.AtomicAcknowledge
	switch transport := op.Transport(); {
	case op == bth.CNP:
		return size + 16 + icrcSize
	case transport == bth.UD:
		size += deth
	case transport == bth.XRC && !response:
		size += word
	case transport != bth.RC && transport != bth.UC && transport != bth.XRC:
		return size + vendorHeaders
	}
	return size + [32]uint32{
		bth.SendLastImmediate: word, bth.SendOnlyImmediate: word, bth.WriteLastImmediate: word,
		bth.SendLastInvalidate: word, bth.SendOnlyInvalidate: word,
		bth.WriteFirst: reth, bth.WriteOnly: reth, bth.WriteOnlyImmediate: reth + word, bth.AtomicWrite: reth,
		bth.ReadResponseFirst: aeth, bth.ReadResponseLast: aeth, bth.ReadResponseOnly: aeth,
		bth.ReadRequest: reth + icrcSize, bth.Flush: word + reth + icrcSize,
		bth.Acknowledge: aeth + icrcSize, bth.AtomicAcknowledge: aeth + 8 + icrcSize,
		bth.CompareSwap: atomic + icrcSize, bth.FetchAdd: atomic + icrcSize,
	}[op.Operation()]
}
