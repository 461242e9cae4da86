package evidence

import (
	"encoding/binary"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// stripped copies a frame's headers, with other memory keys. A corrupted frame is blanked instead: cut
// short, it would pass for a sound one that was then lost.
func stripped(f frame, d *decode.Decoder, keys *anonymize.Map) frame {
	layout := d.Layout(&f.Record)
	end := layout.HeaderEnd
	if p := &f.packet; p.Has(decode.ICRCChecked) && p.Payload == 0 {
		end = min(end+bth.ICRCSize, len(f.Data)) // an ACK or CNP has nothing to hide, and stays whole
	}
	f.Data, f.bth = slices.Clone(f.Data[:end]), layout.BTH
	if f.packet.Kind == decode.RoCE {
		keys.HideMemory(f.Data[f.bth:layout.HeaderEnd])
	}
	if last := layout.HeaderEnd; end == last+bth.ICRCSize && last+bth.ICRCSize >= int(f.packet.Size) {
		f.seal(last, f.packet.Has(decode.ICRCWrong))
	}
	if f.packet.Has(decode.ICRCWrong) {
		f.blank()
	}
	return f
}

// blank fills a frame up with zeros to the length at which it was captured.
func (f *frame) blank() {
	f.Data, f.blanked = append(f.Data, make([]byte, f.captured-len(f.Data))...), true
}

// keepWitnesses lets some sound frames pass the ICRC check still: those that a
// corruption finding cites, and the next after each corrupted one. Were those
// all that could be checked, they would look like the work of a mirror that rewrites headers.
func (e *exhibits) keepWitnesses() {
	for _, s := range e.subjects {
		for _, k := range s.keys {
			if e.report.Findings[s.finding].ID == rules.ICRCError {
				e.places[k.Spot].frame().reseal()
			}
		}
	}
	for _, strands := range e.strands {
		for _, s := range strands {
			wanted := map[decode.Addr]bool{}
			for i := range s.frames {
				f := &s.frames[i]
				if wanted[f.packet.Src] {
					f.reseal()
				}
				wanted[f.packet.Src] = f.packet.Has(decode.ICRCWrong) || wanted[f.packet.Src] && !f.blanked
			}
		}
	}
}

// reseal blanks a frame that had a right ICRC, and gives it the right one for what it now holds.
func (f *frame) reseal() {
	p := &f.packet
	if f.blanked || !p.Has(decode.ICRCChecked) || p.Payload == 0 || p.IsManagement() || len(f.Data) < f.bth+bth.Size {
		return
	}
	last := len(f.Data) + int(p.Payload) + int((*bth.Base)(f.Data[f.bth:]).PadCount())
	network := last + bth.ICRCSize - int(p.Size)
	if network < 0 || network >= f.bth || last+bth.ICRCSize > f.captured {
		return
	}
	f.blank()
	f.seal(last, false)
}

// seal writes the ICRC that ends the packet, at offset last.
func (f *frame) seal(last int, wrong bool) {
	var icrc bth.ICRC
	network := last + bth.ICRCSize - int(f.packet.Size)
	if binary.LittleEndian.PutUint32(f.Data[last:], icrc.Sum(f.Data[network:last], f.bth-network)); wrong {
		f.Data[last] ^= 1
	}
}
