package decode

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// The least and greatest path MTU, in bytes.
const (
	minMTU = 256
	maxMTU = 4096
)

// shape is what the hot path needs to know about an opcode.
type shape struct {
	headers    uint8 // bytes in the BTH and its extension headers
	aeth, reth uint8 // offsets from the BTH; 0 if absent
	// opaque says that the headers after the BTH are not known: the opcode is
	// not standard, or may be NVIDIA's DC, which lays out RD's opcodes its own way.
	opaque     bool
	undefined  bool
	fillsMTU   bool
	maxPayload uint16
}

// shapes is indexed by opcode, and never written.
var shapes = func() (table [256]shape) {
	for i := range table {
		opcode := bth.Opcode(i)
		extensions := opcode.Extensions()
		s := shape{headers: uint8(bth.Size + extensions.Size()), undefined: !opcode.IsDefined()}
		if s.opaque = s.undefined || opcode.Transport() == bth.RD; s.opaque || opcode == bth.CNP {
			s.maxPayload = math.MaxUint16
			table[i] = s
			continue
		}
		if extensions&bth.AETH != 0 {
			s.aeth = uint8(extensions.Offset(bth.AETH))
		}
		if extensions&bth.RETH != 0 {
			s.reth = uint8(extensions.Offset(bth.RETH))
		}
		if s.fillsMTU = opcode.FillsMTU(); opcode.HasPayload() {
			s.maxPayload = maxMTU
		}
		table[i] = s
	}
	return table
}()

// fits reports whether the opcode is standard and may carry that many bytes.
func (s *shape) fits(payload int) bool {
	return !s.undefined && uint(payload) <= uint(s.maxPayload) && (!s.fillsMTU || payload >= minMTU && payload&(payload-1) == 0)
}

// partition masks a P_Key's membership bit. All ones is the default partition, and zero is invalid.
const partition = 0x7fff

// manyDoubts is the number of oddities at which a packet is not taken for RoCE,
// unless its ICRC is right. Real RoCE may have one: a card that fills in the UDP
// checksum, a manufacturer's opcode, a trimmed payload, a flipped bit.
const manyDoubts = 2

// doubts counts what is odd about a BTH that size bytes follow, up to the end of
// the ICRC. It also returns the length of the payload.
func (s *shape) doubts(base *bth.Base, size int) (doubts, payload int) {
	payload = size - int(s.headers) - int(base.PadCount()) - bth.ICRCSize
	if base.Version() != 0 {
		doubts = manyDoubts
	}
	if payload < 0 {
		return doubts + count(!s.opaque) + count(s.undefined) + count(size%4 != 0), 0
	}
	if !s.fits(payload) {
		doubts++
	}
	// RoCE has no queue pair 0.
	return doubts + count(size%4 != 0) + count(base.PKey()&partition == 0) + count(base.DestQP() == 0), payload
}

// transport reads a RoCE packet whose BTH is at offset at, and whose length fields put its end at end.
func (w *walker) transport(at, end, doubts int) Kind {
	if end-at < bth.Size+bth.ICRCSize {
		return w.notRoCE(at)
	}
	p, data := w.p, w.data
	if end > w.wire && !w.fragment {
		p.Flags |= Shortened
		w.cuts.length = w.wire - w.frame
	}
	if at+bth.Size > len(data) {
		w.headerEnd = len(data)
		return Clipped
	}
	base := (*bth.Base)(data[at:])
	s := &shapes[base.Opcode()]
	odd, payload := s.doubts(base, end-at)
	if end <= len(data) {
		w.checkICRC(at, end)
	}
	if doubts+odd >= manyDoubts && p.Flags&(ICRCChecked|ICRCWrong) != ICRCChecked {
		return w.notRoCE(at)
	}
	p.Opcode, p.DestQP, p.PSN = base.Opcode(), base.DestQP(), base.PSN()
	p.Payload, p.Size = uint16(payload), uint16(min(end-w.network, math.MaxUint16))
	if base.AckRequest() {
		p.Flags |= AckRequest
	}
	held := data[at:min(end-bth.ICRCSize, len(data))]
	w.readExtensions(held)
	w.headerEnd = min(at+int(s.headers), end)
	if p.IsManagement() {
		w.headerEnd += w.control().CM.Decode(held[min(int(s.headers), len(held)):])
	}
	if w.tracing {
		w.trace.BTH = at
	}
	return RoCE
}

func (w *walker) notRoCE(at int) Kind {
	w.p.Flags &^= ICRCChecked | ICRCWrong | Shortened
	w.headerEnd = at
	if w.p.Has(V1) {
		return Malformed
	}
	w.hints.notRoCE++
	return w.other("UDP to the RoCE port, but not RoCE")
}

// checkICRC judges a packet all of whose bytes seem to have been captured.
func (w *walker) checkICRC(at, end int) {
	p := w.p
	stored := binary.LittleEndian.Uint32(w.data[end-bth.ICRCSize:])
	switch {
	case stored == w.icrc.Sum(w.data[w.network:end-bth.ICRCSize], at-w.network):
		p.Flags |= ICRCChecked
		w.cuts.sawWhole(end-w.network, w.wire-end)
	case w.wasCut(end):
		return
	default:
		p.Flags |= ICRCChecked | ICRCWrong
	}
	p.ICRC = stored
}

// cutModel is what earlier frames show of how the capture path cuts and extends them.
type cutModel struct {
	length     int  // of the latest frame that was shorter than its packet
	trailer    int  // the fewest bytes that have followed a packet with a right ICRC
	hasTrailer bool // such a packet has been seen
}

func (c *cutModel) sawWhole(size, trailer int) {
	const unpadded = 46 // bytes; what follows a smaller packet may be Ethernet's padding
	if size >= unpadded && (trailer < c.trailer || !c.hasTrailer) {
		c.trailer, c.hasTrailer = trailer, true
	}
}

// wasCut reports whether a wrong ICRC is better explained by a mirror that cut
// a few bytes off the packet, and then added an FCS or trailer in their place.
func (w *walker) wasCut(end int) bool {
	const fcsSize = 4
	if w.p.Has(MirrorCut) || w.wire-w.frame == w.cuts.length || w.wire-end < w.cuts.trailer {
		return true
	}
	fcs := w.wire - fcsSize
	return fcs < end && w.wire == len(w.data) &&
		crc32.ChecksumIEEE(w.data[w.frame:fcs]) == binary.LittleEndian.Uint32(w.data[fcs:])
}

// resemblesRoCE reports whether the payload of a datagram to some other port is
// a flawless BTH, in the default partition or with a right ICRC.
func (w *walker) resemblesRoCE(at, end int) bool {
	if end-at < bth.Size+bth.ICRCSize || at+bth.Size > len(w.data) {
		return false
	}
	base := (*bth.Base)(w.data[at:])
	if doubts, _ := shapes[base.Opcode()].doubts(base, end-at); doubts > 0 {
		return false
	}
	if base.PKey()&partition == partition {
		return true
	}
	last := end - bth.ICRCSize
	return end <= len(w.data) && binary.LittleEndian.Uint32(w.data[last:]) == w.icrc.Sum(w.data[w.network:last], at-w.network)
}
