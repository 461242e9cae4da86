package compare

import (
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
)

// Narrow returns a source of just the point's frames, given one of all its inputs.
func (p *Place) Narrow(source capture.Source) capture.Source {
	if p.Holds == nil {
		return source
	}
	return &narrowed{Source: source, holds: p.Holds(), decoder: decode.NewDecoder(decode.Options{Port: p.Capture.Port})}
}

type narrowed struct {
	capture.Source
	holds   func(*decode.Packet) bool
	decoder *decode.Decoder
	packet  decode.Packet
}

// Next implements [capture.Source].
func (n *narrowed) Next() (*capture.Record, error) {
	for {
		record, err := n.Source.Next()
		if err != nil {
			return nil, err
		}
		if n.decoder.Decode(record, &n.packet); n.holds(&n.packet) {
			return record, nil
		}
	}
}
