package brief

import (
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/span"
)

// runLength is how many frames are taken at a time: few enough to stay in the first cache.
const runLength = 64

// buffered is a source that can also give the frames that it has already read, many at a time.
type buffered interface {
	Buffered(spans []span.Span, run *capture.Record) (n int)
}

// Reader fills batches from a source. The decoder is shown every frame that could change what it knows.
type Reader struct {
	entries [1 << entryBits]entry

	source   capture.Source
	buffered buffered // nil if the source is not
	decoder  *decode.Decoder
	icrc     bth.ICRC

	// These count the frames since the last run, and since the last plain one. Some captures
	// have none, such as a TAP's halves and a mirror's tunnel, and looking would only cost time.
	singles   uint
	strangers int

	// The present run, and its frame that is being decoded.
	run, record capture.Record
	spans       [runLength]span.Span
	unfinished  [runLength]unfinished
	putOffs     uint
}

// NewReader returns a reader that has read nothing.
func NewReader(source capture.Source, decoder *decode.Decoder) *Reader {
	r := &Reader{source: source, decoder: decoder}
	r.buffered, _ = source.(buffered)
	return r
}

// Fill replaces b's frames with the next n. If there are fewer, it returns the source's error.
func (r *Reader) Fill(b *Batch, n int) (err error) {
	b.reset(n)
	done := 0
	for done < n && err == nil {
		var read int
		read, err = r.read(b, done, min(runLength, n-done))
		done += read
	}
	b.Frames = b.Frames[:done]
	return err
}

// read fills in from one to most frames, from the one at index first, unless the source fails.
func (r *Reader) read(b *Batch, first, most int) (int, error) {
	if r.buffered != nil && (r.singles < 2 || r.singles%runLength == 0) {
		if n := r.buffered.Buffered(r.spans[:most], &r.run); n > 0 {
			r.singles = 0
			r.shorten(&r.run, n, b, first)
			return n, nil
		}
	}
	r.singles++
	record, err := r.source.Next()
	if err != nil {
		return 0, err
	}
	if lengths, ok := span.LengthsOf(uint32(len(record.Data)), record.Length); ok && r.strangers < runLength {
		r.spans[0] = span.Span{Time: record.Time, Lengths: lengths}
		r.shorten(record, 1, b, first)
	} else {
		r.decode(record, b, first)
	}
	return 1, nil
}

// shorten makes frames of a run's n spans.
func (r *Reader) shorten(run *capture.Record, n int, b *Batch, first int) {
	tried, ipv6 := 0, false
	if run.LinkType == capture.LinkEthernet && r.strangers < runLength {
		tried = r.within(run, n, headers4Size)
	}
	if r.putOffs = 0; tried > 0 {
		if ipv6 = isIPv6(run.Data[r.spans[0].At:]); ipv6 {
			tried = r.within(run, tried, headers6Size)
			r.recognise6(run, b.Frames[first:][:tried], b, first)
		} else {
			r.recognise4Fast(run, b.Frames[first:][:tried])
		}
	}
	if int(r.putOffs) < tried {
		r.strangers = 0
	}
	for i := range r.putOffs {
		u := &r.unfinished[i]
		s, at := &r.spans[u.index], first+u.index
		known, f := r.entry(u.key), &b.Frames[at]
		if known.key == u.key && f.DestQP > managementQP && r.finish(known, s.In(run.Data), f, &b.extra[at]) {
			continue
		}
		if p, plain := r.decode(r.narrow(run, u.index), b, at); plain && p.Has(decode.IPv6) == ipv6 && !p.Has(decode.Shortened) {
			known.learn(u.key, p)
		}
	}
	for i := tried; i < n; i++ {
		r.decode(r.narrow(run, i), b, first+i)
	}
}

// within returns how many of a run's first n spans have size bytes from their start to the buffer's end.
func (r *Reader) within(run *capture.Record, n, size int) int {
	for n > 0 && int(r.spans[n-1].At)+size > len(run.Data) {
		n--
	}
	return n
}

// narrow returns the record of a run's span i, valid until the next call.
func (r *Reader) narrow(run *capture.Record, i int) *capture.Record {
	s, one := &r.spans[i], &r.record
	one.Data, one.Time, one.Length, one.ID = s.In(run.Data), s.Time, s.Lengths.Wire(), run.ID+capture.FrameID(i)
	one.Interface, one.LinkType, one.Direction = run.Interface, run.LinkType, run.Direction
	return one
}

// decode gives frame i a whole packet.
func (r *Reader) decode(record *capture.Record, b *Batch, i int) (p *decode.Packet, plain bool) {
	at := len(b.whole)
	if at < cap(b.whole) {
		b.whole = b.whole[:at+1] // keeps the room for a Control that an earlier batch made
	} else {
		b.whole = append(b.whole, decode.Packet{})
	}
	plain = r.decoder.DecodePlain(record, &b.whole[at])
	if r.strangers = min(r.strangers+1, runLength); plain {
		r.strangers = 0
	}
	b.setWhole(i, at)
	return &b.whole[at], plain
}

// learn takes the shape of a plain packet, and where the rest of such a packet lies.
func (e *entry) learn(k key, p *decode.Packet) {
	var f Frame
	f.Set(p)
	*e = entry{key: k, Shape: f.Shape, putOffTo: managementQP}
	if p.Has(decode.HasAETH | decode.HasRETH | decode.ICRCChecked) {
		e.putOffTo = NotRoCE
	}
	e.vlan &^= whole
	e.networkAt, e.bthAt = macsSize+typeSize, macsSize+bth4At
	if p.Has(decode.IPv6) {
		e.bthAt = macsSize + bth6At
	}
	if p.Has(decode.Tagged) {
		e.networkAt, e.bthAt = e.networkAt+tagSize, e.bthAt+tagSize
	}
	const dmaLengthAt = 12 // in a RETH (IBA volume 1, 9.3.3)
	if extensions := p.Opcode.Extensions(); p.Has(decode.HasAETH) {
		e.extraAt = e.bthAt + uint8(extensions.Offset(bth.AETH))
	} else if p.Has(decode.HasRETH) {
		e.extraAt = e.bthAt + uint8(extensions.Offset(bth.RETH)) + dmaLengthAt
	}
}

// finish reads what a frame of a known shape has beyond its fixed fields. It returns false if the ICRC is wrong.
func (r *Reader) finish(e *entry, data []byte, f *Frame, extra *uint32) bool {
	f.Shape, *extra = e.Shape, be.Uint32(data[e.extraAt:])
	if !e.Has(decode.ICRCChecked) {
		return true
	}
	end := int(e.networkAt) + int(e.Size) - bth.ICRCSize
	return le.Uint32(data[end:]) == r.icrc.Sum(data[e.networkAt:end], int(e.bthAt-e.networkAt))
}
