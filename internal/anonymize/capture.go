package anonymize

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
)

// Written counts the frames of a capture that were kept and left out.
type Written struct{ Kept, LeftOut uint64 }

// isKept reports whether a frame matters to an analysis. One that could not be decoded leaves a stub, so
// that the copy is no more CLEAN than the original, and so does each copy from a mirror, which numbers them.
func isKept(p *decode.Packet) bool {
	return p.Kind != decode.Other || p.Has(decode.Mirrored) || p.Mirror != 0
}

// Capture writes a source of one input as pcapng, with no comment and no attachment that it does not know.
func (m *Map) Capture(ctx context.Context, w io.Writer, source capture.Source, port uint16, application string) (n Written, err error) {
	out, err := capture.NewWriter(w, capture.Section{Application: application, Comment: "Anonymised. Zeros stand for payloads."})
	if err != nil {
		return n, err
	}
	decoder, interfaces := decode.NewDecoder(decode.Options{Port: port}), 0
	addInterfaces := func() error {
		for _, i := range source.Inputs()[0].Interfaces[interfaces:] {
			i.Addresses, i.SnapLength = slices.Clone(i.Addresses), 0
			m.Values(&i)
			interfaces, err = interfaces+1, cmp.Or(err, out.AddInterface(i))
		}
		return err
	}
	var last int64
	err = pipeline.Each(ctx, source, decoder, func(r *capture.Record, p *decode.Packet) error {
		if last = r.Time; !isKept(p) {
			n.LeftOut++
			return nil
		}
		if n.Kept++; int(r.Interface) >= interfaces && addInterfaces() != nil {
			return err
		}
		copied := *r
		copied.Data = m.Frame(r, p, decoder.Layout(r))
		return out.WritePacket(&copied, "")
	}, nil)
	if err = cmp.Or(err, decode.CheckLinks(source.Inputs())); err != nil {
		return n, err
	}
	input := source.Inputs()[0]
	if err := cmp.Or(addInterfaces(), m.attach(out, input.Attachments)); err != nil {
		return n, err
	}
	if input.Dropped != nil && interfaces > 0 {
		err = out.WriteStatistics(0, capture.Statistics{Time: last, KernelDrops: input.Dropped})
	}
	return n, cmp.Or(err, writeDamage(w, input.Damage))
}

// writeDamage ends the copy as the original ends, so that what was never read still counts against it.
func writeDamage(w io.Writer, d *capture.Damage) (err error) {
	const packetBlock = "\x06\x00\x00\x00"
	if d != nil && d.CutShort {
		_, err = io.WriteString(w, packetBlock+"\x40\x00\x00\x00")
	} else if d != nil {
		_, err = io.WriteString(w, packetBlock+"\x01\x00\x00\x00"+strings.Repeat("\x00", 24))
	}
	return err
}

func (m *Map) attach(out *capture.Writer, attachments map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(attachments)) {
		if data := m.Attachment(name, attachments[name]); data != nil {
			if err := out.Attach(name, data); err != nil {
				return err
			}
		}
	}
	return nil
}

// Attachment returns what a capture of ours stores beside its frames, replaced. It is nil for anything else.
func (m *Map) Attachment(name string, data []byte) []byte {
	switch name {
	case counters.AttachmentBefore, counters.AttachmentAfter:
		data, _ = m.Snapshot(data)
		return data
	case provenance.Attachment:
		var note provenance.Note
		if json.Unmarshal(data, &note) == nil {
			m.Values(&note)
			return note.Encode()
		}
	case "excerpt":
		return []byte("1")
	}
	return nil
}

// Snapshot returns a counter snapshot with its names and addresses replaced.
func (m *Map) Snapshot(data []byte) ([]byte, error) {
	s, err := counters.ParseSnapshot(data)
	if err != nil {
		return nil, err
	}
	m.Values(s)
	return s.JSON()
}

// Source gives every frame of a source, replaced and under its own number, for a second look at anonymised facts.
func (m *Map) Source(source capture.Source, port uint16) capture.Source {
	return &replaced{Source: source, m: m, decoder: decode.NewDecoder(decode.Options{Port: port})}
}

type replaced struct {
	capture.Source
	m       *Map
	decoder *decode.Decoder
	packet  decode.Packet
	record  capture.Record
}

func (s *replaced) Next() (*capture.Record, error) {
	r, err := s.Source.Next()
	if err != nil {
		return nil, err
	}
	s.decoder.Decode(r, &s.packet)
	s.record = *r
	s.record.Data = s.m.Frame(r, &s.packet, s.decoder.Layout(r))
	return &s.record, nil
}
