package capture

import (
	"bytes"
	"math"
	"math/bits"
	"net/netip"
)

const (
	maxNameSize  = 255 // bytes in the name of an attachment, or kept of an interface's
	maxAddresses = 64  // kept for one interface

	attachmentMagic   = "roce-pcap\x00"
	attachmentVersion = 1
	attachmentFields  = len(attachmentMagic) + 8 // then the version, name length and data length
	// maxAttachmentTotal is the most bytes of attachments kept from one file; later ones are passed over.
	maxAttachmentTotal = 64 << 20
	attachmentOverhead = 1024 // bytes charged for each, so that empty ones are bounded too
)

// port is an interface as one section describes it.
type port struct {
	clock clock
	index uint16 // into Input.Interfaces
	link  LinkType
	fcs   uint32 // bytes

	// The first two are running totals from statistics blocks. The third counts
	// the same losses again, a packet at a time.
	interfaceDrops, kernelDrops, packetDrops tally
}

// tally is a count that may never have been given.
type tally struct {
	count uint64
	known bool
}

// add ignores all ones, which writers use for "unknown", and saturates.
func (t *tally) add(n uint64) {
	if n != math.MaxUint64 {
		t.count, t.known = t.count+min(n, math.MaxInt64-t.count), true
	}
}

// raise takes n as a running total.
func (t *tally) raise(n uint64) {
	if n >= t.count && n != math.MaxUint64 {
		t.add(n - t.count)
	}
}

func (s *ngState) totalDrops() tally {
	total := s.drops
	for _, p := range s.ports {
		if p.interfaceDrops.known || p.kernelDrops.known || p.packetDrops.known {
			total.add(max(p.interfaceDrops.count+p.kernelDrops.count, p.packetDrops.count))
		}
	}
	return total
}

func (s *ngState) dropped() *uint64 {
	if total := s.totalDrops(); total.known {
		return &total.count
	}
	return nil
}

func (f *file) readMetadata(kind uint32, body []byte, order byteOrder) error {
	switch kind {
	case blockSection:
		return f.readSection(body, order)
	case blockInterface:
		return f.readInterface(body)
	case blockStatistics:
		f.readStatistics(body)
	case blockAttachment:
		f.readAttachment(body)
	default:
		f.numberBlock(kind)
	}
	return nil
}

func (f *file) readSection(body []byte, order byteOrder) error {
	if len(body) < 16 {
		return damagef("a section header is too short for its own fields")
	}
	if major := order.Uint16(body[4:]); major != ngMajor {
		return damagef("pcapng version %d is not known", major)
	}
	f.ng.order, f.ng.drops, f.ng.ports = order, f.ng.totalDrops(), f.ng.ports[:0]
	return nil
}

func (f *file) readInterface(body []byte) error {
	if len(body) < 8 {
		return damagef("an interface block is too short for its own fields")
	}
	order := f.ng.order
	described := Interface{LinkType: LinkType(order.Uint16(body)), SnapLength: order.Uint32(body[4:])}
	p := port{link: described.LinkType}
	resolution := byte(6)
	for code, value := range options(body[8:], order) {
		switch {
		case code == interfaceName:
			described.Name = string(bytes.TrimRight(value[:min(len(value), maxNameSize)], "\x00"))
		case code == interfaceIPv4 && len(value) == 8 && len(described.Addresses) < maxAddresses:
			described.Addresses = append(described.Addresses, netip.AddrFrom4([4]byte(value)))
		case code == interfaceIPv6 && len(value) == 17 && len(described.Addresses) < maxAddresses:
			described.Addresses = append(described.Addresses, netip.AddrFrom16([16]byte(value)))
		case code == interfaceSpeed && len(value) == 8:
			described.Speed = order.Uint64(value)
		case code == interfaceResolution && len(value) == 1:
			resolution = value[0]
		case code == interfaceTimeOffset && len(value) == 8:
			p.clock.offset = min(max(int64(order.Uint64(value)), -maxSeconds), maxSeconds) * 1e9
		case code == interfaceFCS && len(value) == 1:
			// The draft gives the unit as bits and its example in bytes; both are written.
			if p.fcs = uint32(value[0]); p.fcs >= 8 {
				p.fcs /= 8
			}
		}
	}
	err := p.clock.setResolution(resolution)
	if err != nil {
		return err
	}
	described.Resolution = max(int64(1e9/p.clock.perSecond), 1)
	if p.index, err = f.addInterface(described, len(f.ng.ports)); err == nil {
		f.ng.ports = append(f.ng.ports, p)
	}
	return err
}

func (f *file) readStatistics(body []byte) {
	order := f.ng.order
	if len(body) < 12 || order.Uint32(body) >= uint32(len(f.ng.ports)) {
		return
	}
	p := &f.ng.ports[order.Uint32(body)]
	for code, value := range options(body[12:], order) {
		switch {
		case len(value) != 8:
		case code == statisticsInterfaceDrops:
			p.interfaceDrops.raise(order.Uint64(value))
		case code == statisticsKernelDrops:
			p.kernelDrops.raise(order.Uint64(value))
		}
	}
}

// readAttachment passes over what another program, or a later version, put in a block of this type.
func (f *file) readAttachment(body []byte) {
	order := f.ng.order
	fields, ours := bytes.CutPrefix(body, []byte(attachmentMagic))
	if !ours || len(body) < attachmentFields || order.Uint16(fields) != attachmentVersion {
		return
	}
	nameSize, dataSize := uint64(order.Uint16(fields[2:])), uint64(order.Uint32(fields[4:]))
	rest := body[attachmentFields:]
	if nameSize+dataSize > uint64(len(rest)) {
		return
	}
	name, data := string(rest[:nameSize]), rest[nameSize:nameSize+dataSize]
	total := f.ng.attachments + len(name) + len(data) + attachmentOverhead
	if old, replaces := f.input.Attachments[name]; replaces {
		total -= len(name) + len(old) + attachmentOverhead
	}
	if total > maxAttachmentTotal {
		return
	}
	if f.input.Attachments == nil {
		f.input.Attachments = map[string][]byte{}
	}
	f.input.Attachments[name], f.ng.attachments = bytes.Clone(data), total
}

// maxSeconds is the latest time that nanoseconds in an int64 can hold, in the year 2262.
const maxSeconds = math.MaxInt64 / 1_000_000_000

// clock turns an interface's timestamps into nanoseconds.
type clock struct {
	perSecond uint64
	tick      uint64 // nanoseconds, if that is a whole number
	offset    int64  // nanoseconds
}

// setResolution takes if_tsresol: a negative power of ten, or of two if the top bit is set.
func (c *clock) setResolution(resolution byte) error {
	base, exponent := uint64(10), resolution&0x7f
	if resolution != exponent {
		base = 2
	}
	c.perSecond = 1
	for range exponent {
		var overflow uint64
		if overflow, c.perSecond = bits.Mul64(c.perSecond, base); overflow != 0 {
			return damagef("an interface has the impossible time resolution %d^-%d s", base, exponent)
		}
	}
	if 1e9%c.perSecond == 0 {
		c.tick = 1e9 / c.perSecond
	}
	return nil
}

// nanoseconds holds a time outside the years 1970 to 2262 at the nearer end.
func (c *clock) nanoseconds(ticks uint64) int64 {
	high, ns := bits.Mul64(ticks, c.tick)
	if c.tick == 0 {
		if high, ns = bits.Mul64(ticks, 1e9); high < c.perSecond {
			ns, _ = bits.Div64(high, ns, c.perSecond)
			high = 0
		}
	}
	if high != 0 || ns > uint64(math.MaxInt64-max(c.offset, 0)) {
		return math.MaxInt64
	}
	return max(int64(ns)+c.offset, 0)
}
