package decode

import (
	"bytes"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

func (w *walker) pause(at int) Kind {
	frame := &w.control().Pause
	whole := frame.Decode(w.data[at:])
	size := frame.Opcode.Size()
	w.headerEnd = at + max(size, 2)
	switch {
	case whole:
		return Pause
	case w.headerEnd > len(w.data):
		return Clipped
	}
	return w.other("MAC control")
}

// LLDP's elements (IEEE 802.1AB clause 8.4), and DCBX's among them (IEEE 802.1Q annex D.2).
const (
	lldpEnd          = 0
	lldpOrganization = 127

	dcbxPFC         = "\x00\x80\xc2\x0b" // the OUI and subtype
	dcbxApplication = "\x00\x80\xc2\x0c"

	selectEtherType = 1
	selectUDPPort   = 3
	selectAnyPort   = 4
	selectDSCP      = 5
)

// lldp reads the elements that were captured whole.
func (w *walker) lldp(at int) Kind {
	dcbx := &w.control().DCBX
	*dcbx = DCBX{}
	w.mark(LLDPElements, at, len(w.data))
	for {
		h := w.header(at, 2)
		if h == nil || h[0]>>1 == lldpEnd {
			return LLDP
		}
		size := int(be16(h) & 0x1ff)
		if value := w.header(at+2, size); h[0]>>1 == lldpOrganization {
			dcbx.read(value, w.port)
		}
		at += 2 + size
	}
}

func (d *DCBX) read(value []byte, port uint16) {
	if body, ok := bytes.CutPrefix(value, []byte(dcbxPFC)); ok && len(body) >= 2 {
		d.HasPFC, d.Willing, d.PFCEnabled = true, body[0]&0x80 != 0, body[1]
	}
	body, ok := bytes.CutPrefix(value, []byte(dcbxApplication))
	for at := 1; ok && at+3 <= len(body); at += 3 {
		priority, selector, protocol := uint8(1)<<(body[at]>>5), body[at]&7, be16(body[at+1:])
		switch {
		case selector == selectEtherType && protocol == bth.EtherType,
			(selector == selectUDPPort || selector == selectAnyPort) && (protocol == bth.UDPPort || protocol == port):
			d.RoCEPriorities |= priority
		case selector == selectDSCP && int(protocol) < len(d.DSCPPriorities):
			d.DSCPPriorities[protocol] |= priority
		}
	}
}
