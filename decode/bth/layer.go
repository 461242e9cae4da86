package bth

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// The gopacket layer types, numbered in the range that gopacket leaves to other packages.
const (
	LayerType    gopacket.LayerType = 4791
	LayerTypeGRH gopacket.LayerType = 4792
)

// ErrTruncated is a layer's error for data that ends inside its headers.
var ErrTruncated = errors.New("the packet ends inside its RoCE headers")

var registered sync.Once

// Register makes gopacket decode UDP port 4791, any other ports given, and
// EtherType 0x8915 as RoCE. It writes gopacket's global tables, so call it
// before decoding starts. It may be called more than once.
func Register(ports ...uint16) {
	registered.Do(func() {
		gopacket.RegisterLayerType(int(LayerType), gopacket.LayerTypeMetadata{Name: "BTH", Decoder: gopacket.DecodeFunc(decodeLayer)})
		gopacket.RegisterLayerType(int(LayerTypeGRH), gopacket.LayerTypeMetadata{Name: "GRH", Decoder: gopacket.DecodeFunc(decodeGRH)})
		layers.EthernetTypeMetadata[EtherType] = layers.EnumMetadata{Name: "RoCE", DecodeWith: LayerTypeGRH, LayerType: LayerTypeGRH}
		layers.RegisterUDPPortLayerType(UDPPort, LayerType)
	})
	for _, port := range ports {
		layers.RegisterUDPPortLayerType(layers.UDPPort(port), LayerType)
	}
}

// Layer is a BTH and its extension headers as a gopacket layer, which decodes and serializes.
//
// gopacket does not tell a layer whether the packet was cut short. So Payload
// holds all that follows the headers, and [Layer.Split] takes a whole one apart.
type Layer struct {
	layers.BaseLayer
	Header
}

// LayerType implements gopacket.Layer.
func (l *Layer) LayerType() gopacket.LayerType { return LayerType }

// CanDecode implements gopacket.DecodingLayer.
func (l *Layer) CanDecode() gopacket.LayerClass { return LayerType }

// NextLayerType implements gopacket.DecodingLayer.
func (l *Layer) NextLayerType() gopacket.LayerType { return gopacket.LayerTypePayload }

// DecodeFromBytes overwrites l, which then aliases data. After [ErrTruncated]
// the headers that were whole are still set.
func (l *Layer) DecodeFromBytes(data []byte, feedback gopacket.DecodeFeedback) error {
	found, ok := l.Decode(data)
	if !ok || found != l.Opcode.Extensions() {
		l.BaseLayer = layers.BaseLayer{Contents: data}
		feedback.SetTruncated()
		return ErrTruncated
	}
	size := Size + found.Size()
	l.BaseLayer = layers.BaseLayer{Contents: data[:size], Payload: data[size:]}
	return nil
}

// Split returns the user data and the ICRC of a packet that was captured whole.
// It fails if Payload is too short for the padding and the ICRC.
func (l *Layer) Split() (data []byte, icrc uint32, ok bool) {
	end := len(l.Payload) - ICRCSize
	if end < int(l.PadCount) {
		return nil, 0, false
	}
	return l.Payload[:end-int(l.PadCount)], binary.LittleEndian.Uint32(l.Payload[end:]), true
}

// SerializeTo prepends the headers. With FixLengths it takes what is in b for
// user data: it sets PadCount and appends the padding and a zero ICRC. The ICRC
// covers the IP header, which is written later, so fill it in with [ICRC.Append].
func (l *Layer) SerializeTo(b gopacket.SerializeBuffer, options gopacket.SerializeOptions) error {
	if options.FixLengths {
		l.PadCount = uint8(-len(b.Bytes()) & 3)
		tail, err := b.AppendBytes(int(l.PadCount) + ICRCSize)
		if err != nil {
			return err
		}
		clear(tail)
	}
	head, err := b.PrependBytes(Size + l.Opcode.Extensions().Size())
	if err == nil {
		l.Append(head[:0])
	}
	return err
}

func decodeLayer(data []byte, p gopacket.PacketBuilder) error {
	l := &Layer{}
	err := l.DecodeFromBytes(data, p)
	if len(data) >= Size {
		p.AddLayer(l)
	}
	if err != nil {
		return err
	}
	return p.NextDecoder(gopacket.LayerTypePayload)
}

// GRH is RoCEv1's global route header as a gopacket layer. It is laid out as
// IPv6 is, with GIDs for addresses, and its NextHeader is 0x1b.
type GRH struct{ layers.IPv6 }

// LayerType implements gopacket.Layer.
func (g *GRH) LayerType() gopacket.LayerType { return LayerTypeGRH }

// CanDecode implements gopacket.DecodingLayer.
func (g *GRH) CanDecode() gopacket.LayerClass { return LayerTypeGRH }

// NextLayerType implements gopacket.DecodingLayer.
func (g *GRH) NextLayerType() gopacket.LayerType { return LayerType }

// DecodeFromBytes overwrites g, which then aliases data.
func (g *GRH) DecodeFromBytes(data []byte, feedback gopacket.DecodeFeedback) error {
	const nextHeader, nextIsBTH = 6, 0x1b
	if len(data) < grhSize {
		feedback.SetTruncated()
		return ErrTruncated
	}
	if data[nextHeader] != nextIsBTH {
		return errors.New("the GRH is not followed by a BTH")
	}
	return g.IPv6.DecodeFromBytes(data, feedback)
}

func decodeGRH(data []byte, p gopacket.PacketBuilder) error {
	g := &GRH{}
	if err := g.DecodeFromBytes(data, p); err != nil {
		return err
	}
	p.AddLayer(g)
	p.SetNetworkLayer(g)
	return p.NextDecoder(LayerType)
}
