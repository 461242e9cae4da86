package analyze

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// classKey packs a packet's role and markings, so that one comparison shows
// that they are those of the packet before.
type classKey uint32

const (
	// The ToS byte comes first.
	pcpShift     = 8
	classTagged  = 1 << 11
	roleShift    = 16
	classOverlay = 1 << 18
	classTrimmed = 1 << 19
	outerShift   = 20

	noClass classKey = 1 << 31
)

// maxClasses bounds a flow's markings. Further ones are counted under the last.
const maxClasses = 128

type classCount struct {
	key           classKey
	frames, bytes uint64
	first         cite.Frame
}

// countClass adds to the direction's class what it has carried since the last call.
// Doing so for each packet would touch one more cache line.
func (h *direction) countClass() {
	if h.classKey != noClass {
		c := &h.flow.classes[h.class]
		c.frames, c.bytes = c.frames+h.frames-h.classed.frames, c.bytes+h.bytes-h.classed.bytes
	}
	h.classed.frames, h.classed.bytes = h.frames, h.bytes
}

// markingOf returns the key of data that is neither trimmed nor in an overlay. Without a tag, PCP is 0.
func markingOf(p *decode.Packet) classKey {
	return classKey(p.TOS) | classKey(p.PCP&7)<<pcpShift | classKey(p.Flags&decode.Tagged)*(classTagged/classKey(decode.Tagged))
}

func classKeyOf(p *decode.Packet, op trait, trimmed bool) classKey {
	r := op.role
	if p.IsManagement() {
		r = management
	}
	key := markingOf(p) | classKey(r)<<roleShift
	if p.Has(decode.Overlay) {
		key |= classKey(p.OuterTOS)<<outerShift | classOverlay
	}
	if trimmed {
		key |= classTrimmed
	}
	return key
}

func (k classKey) dscp() uint8 { return uint8(k) >> 2 }
func (k classKey) ecn() uint8  { return uint8(k) & 3 }
func (k classKey) role() role  { return role(k >> roleShift & 3) }

func (k classKey) pcp() stats.Maybe[uint8] {
	return stats.Maybe[uint8]{Value: uint8(k>>pcpShift) & 7, Known: k&classTagged != 0}
}

// class returns the index of a class, which begins with p if it is new.
func (f *flow) class(key classKey, p *decode.Packet) uint8 {
	for i := range f.classes {
		if f.classes[i].key == key {
			return uint8(i)
		}
	}
	if len(f.classes) < maxClasses {
		f.classes = append(f.classes, classCount{key: key, first: cite.Of(p)})
	}
	return uint8(len(f.classes) - 1)
}

// lacksClasses reports whether the flow's last class may stand for others too.
func (f *flow) lacksClasses() bool { return len(f.classes) == maxClasses }

// firstFrame is that of the first class.
func (f *flow) firstFrame() FrameRef {
	if len(f.classes) == 0 {
		return FrameRef{}
	}
	return cited(f.classes[0].first)
}

// uses reports whether the flow has sent anything with that DSCP.
func (f *flow) uses(dscp uint8) bool {
	return slices.ContainsFunc(f.classes, func(c classCount) bool { return c.key.dscp() == dscp })
}

// classRows returns the flow's classes by role, the commonest first.
func (f *flow) classRows() []Class {
	counts := slices.SortedStableFunc(slices.Values(f.classes), func(x, y classCount) int {
		return cmp.Or(cmp.Compare(x.key.role(), y.key.role()), cmp.Compare(y.frames, x.frames))
	})
	rows := make([]Class, len(counts))
	for i, c := range counts {
		k := c.key
		rows[i] = Class{
			Role: [...]Role{data: RoleData, ack: RoleACK, cnp: RoleCNP, management: RoleCM}[k.role()],
			TOS:  uint8(k), DSCP: k.dscp(), ECN: k.ecn(), PCP: k.pcp(),
			OuterTOS: stats.Maybe[uint8]{Value: uint8(k >> outerShift), Known: k&classOverlay != 0},
			Trimmed:  k&classTrimmed != 0,
			Frames:   c.frames, Bytes: c.bytes, First: cited(c.first),
		}
	}
	return rows
}
