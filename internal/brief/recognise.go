package brief

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

// Nothing here judges a header. A frame's bytes are sorted, as if it were plain, into those that the decoder's
// verdict rests on, which are the key of its shape, and the rest. Only the decoder makes a key known.
// FuzzReader holds the result to the decoder's, and BenchmarkReader shows the gain.

// Sizes in bytes (IEEE 802.1Q section 9, RFC 791, RFC 8200, RFC 768).
const (
	macsSize = 12
	tagSize  = 4
	typeSize = 2
	ipv4Size = 20
	ipv6Size = 40
	udpSize  = 8
)

// Offsets from the EtherType of the IP header, and how much is read from there on.
const (
	ipAt                       = typeSize
	udp4At, udp6At             = ipAt + ipv4Size, ipAt + ipv6Size
	bth4At, bth6At             = udp4At + udpSize, udp6At + udpSize
	network4Size, network6Size = bth4At + bth.Size, bth6At + bth.Size
	headers4Size, headers6Size = macsSize + tagSize + network4Size, macsSize + tagSize + network6Size
	typeVLAN, typeIPv6         = 0x0081, 0xdd86 // as little-endian reads give them
	low24                      = 1<<24 - 1
)

// key holds a frame's tag, its headers' constants, markings and lengths, the lengths of its record, and where it was captured.
type key struct{ link, ip, udp, bth uint64 }

// entry is what the decoder made of a frame with that key.
type entry struct {
	key
	Shape
	// A frame is put off if its queue pair is at most this: any, if more than the fixed fields must be read.
	putOffTo                  uint32
	networkAt, bthAt, extraAt uint8
}

// entryBits sizes the table of entries. A new one takes the place of any in its slot.
const entryBits = 9

// golden is 2^64 over the golden ratio, which spreads similar keys.
const golden = 0x9e3779b97f4a7c15

func (r *Reader) entry(k key) *entry {
	return &r.entries[(k.link+k.ip+k.udp+k.bth)*golden>>(64-entryBits)]
}

// unfinished is a frame of the run whose key is not known, or that has more to read.
type unfinished struct {
	index int
	key
}

func (r *Reader) putOff(index int, k key) {
	u := &r.unfinished[r.putOffs%runLength]
	u.index, u.key = index, k
	r.putOffs++
}

// originOf returns the part of a key that a whole run has in common.
func originOf(run *capture.Record) uint64 {
	return uint64(run.Interface)<<32 | uint64(run.Direction)<<48
}

// isIPv6 wants at least headers4Size bytes.
func isIPv6(frame []byte) bool {
	if le.Uint16(frame[macsSize:]) == typeVLAN {
		frame = frame[tagSize:]
	}
	return le.Uint16(frame[macsSize:]) == typeIPv6
}

// framesAhead is how far ahead frames are prefetched.
const framesAhead = 2 * prefetch.Group

// askAhead prefetches the frames that will be written after f, which is number i of its run. The analysis last read them,
// on another core, and each would be a long wait. A run of one asks for nothing, or each frame would be asked for many times.
func askAhead(f *Frame, i int) {
	if uint(i)%prefetch.Group == 1 {
		prefetch.AheadToWrite(f, framesAhead)
	}
}

// recognise4 fills in a frame for each of the run's first spans, as if it were IPv4. The buffer must have headers4Size bytes from each.
// recognise_amd64.s does the same, and must change with it.
func (r *Reader) recognise4(run *capture.Record, frames []Frame) {
	origin := originOf(run)
	for i := range frames {
		s, f := &r.spans[i&(runLength-1)], &frames[i]
		askAhead(f, i)
		at := uint(s.At)
		link := (*[headers4Size]byte)(run.Data[at : at+headers4Size : at+headers4Size])
		f.Time, f.ID = s.Time, run.ID+capture.FrameID(i)
		f.macs[0], f.macs[1], f.macs[2] = le.Uint32(link[:]), le.Uint32(link[4:]), le.Uint32(link[8:])
		tag, n := le.Uint32(link[macsSize:]), (*[network4Size]byte)(link[macsSize:])
		if uint16(tag) == typeVLAN {
			n = (*[network4Size]byte)(link[macsSize+tagSize:])
		}
		f.Route = le.Uint64(n[ipAt+12:])
		f.IPID = be.Uint16(n[ipAt+4:])
		f.SrcPort = be.Uint16(n[udp4At:])
		f.DestQP = be.Uint32(n[bth4At+4:]) & low24
		last := be.Uint32(n[bth4At+8:])
		f.PSN = bth.PSN(last & low24)
		k := key{
			link: uint64(tag) | uint64(s.Lengths)<<32,
			ip:   le.Uint64(n[:])<<16 | uint64(last>>24),                              // to the length, and the AckReq byte
			udp:  uint64(le.Uint32(n[ipAt+6:])) | uint64(le.Uint32(n[udp4At+2:]))<<32, // from the fragments to the protocol; a port and the length
			bth:  uint64(le.Uint32(n[bth4At:])) | origin,                              // to the partition
		}
		known := r.entry(k)
		if f.Shape = known.Shape; known.key != k || f.DestQP <= known.putOffTo {
			r.putOff(i, k)
		}
	}
}

// recognise6 is recognise4 for IPv6 and headers6Size. first is the index of frames[0] in b.
func (r *Reader) recognise6(run *capture.Record, frames []Frame, b *Batch, first int) {
	b.addresses = slices.Grow(b.addresses, max(len(b.Frames)-len(b.addresses), 0))[:max(len(b.Frames), len(b.addresses))]
	origin, addresses := originOf(run), b.addresses[first:][:len(frames)]
	for i := range frames {
		s, f := &r.spans[i&(runLength-1)], &frames[i]
		askAhead(f, i)
		at := uint(s.At)
		link := (*[headers6Size]byte)(run.Data[at : at+headers6Size : at+headers6Size])
		f.Time, f.ID = s.Time, run.ID+capture.FrameID(i)
		f.macs[0], f.macs[1], f.macs[2] = le.Uint32(link[:]), le.Uint32(link[4:]), le.Uint32(link[8:])
		tag, n := le.Uint32(link[macsSize:]), (*[network6Size]byte)(link[macsSize:])
		if uint16(tag) == typeVLAN {
			n = (*[network6Size]byte)(link[macsSize+tagSize:])
		}
		src, dst := (*decode.Addr)(n[ipAt+8:]), (*decode.Addr)(n[ipAt+24:])
		addresses[i][0], addresses[i][1] = *src, *dst
		f.IPID, f.SrcPort = 0, be.Uint16(n[udp6At:])
		f.DestQP = be.Uint32(n[bth6At+4:]) & low24
		last := be.Uint32(n[bth6At+8:])
		f.PSN = bth.PSN(last & low24)
		const beforeFlowLabel = 0xf0ffffff
		if uint16(tag) != typeVLAN {
			tag &= beforeFlowLabel
		}
		k := key{
			link: uint64(tag) | uint64(s.Lengths)<<32,
			ip:   uint64(le.Uint32(n[:])&beforeFlowLabel)<<16 | uint64(last>>24) | 6<<8,
			udp:  uint64(le.Uint32(n[ipAt+4:])) | uint64(le.Uint32(n[udp6At+2:]))<<32,
			bth:  uint64(le.Uint32(n[bth6At:])) | origin,
		}
		known := r.entry(k)
		if f.Shape = known.Shape; known.key != k || f.DestQP <= known.putOffTo {
			r.putOff(i, k)
		}
		f.Route = RouteOf(src, dst, 0)
	}
}
