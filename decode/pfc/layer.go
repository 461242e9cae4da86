package pfc

import (
	"errors"
	"sync"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// LayerType is the gopacket type of [Layer], numbered in the range that gopacket leaves to other packages.
const LayerType gopacket.LayerType = EtherType

// The errors of [Layer].
var (
	ErrTruncated = errors.New("the flow control frame is cut short")
	ErrOpcode    = errors.New("the MAC control frame is not flow control")
)

var registered sync.Once

// Register makes gopacket decode EtherType 0x8808 as [Layer]. It writes gopacket's
// global tables, so call it before decoding starts. It may be called more than once.
func Register() {
	registered.Do(func() {
		gopacket.RegisterLayerType(int(LayerType), gopacket.LayerTypeMetadata{Name: "PFC", Decoder: gopacket.DecodeFunc(decodeLayer)})
		layers.EthernetTypeMetadata[EtherType] = layers.EnumMetadata{Name: "MACControl", DecodeWith: LayerType, LayerType: LayerType}
	})
}

// Layer is a flow control frame as a gopacket layer, which decodes and serializes.
type Layer struct {
	layers.BaseLayer
	Frame
}

// LayerType implements gopacket.Layer.
func (l *Layer) LayerType() gopacket.LayerType { return LayerType }

// CanDecode implements gopacket.DecodingLayer.
func (l *Layer) CanDecode() gopacket.LayerClass { return LayerType }

// NextLayerType implements gopacket.DecodingLayer. Only padding follows.
func (l *Layer) NextLayerType() gopacket.LayerType { return gopacket.LayerTypeZero }

// DecodeFromBytes overwrites l, which then aliases data.
func (l *Layer) DecodeFromBytes(data []byte, feedback gopacket.DecodeFeedback) error {
	l.BaseLayer = layers.BaseLayer{Contents: data}
	switch {
	case l.Decode(data):
		return nil
	case len(data) >= 2 && l.Opcode.Size() == 0:
		return ErrOpcode
	}
	feedback.SetTruncated()
	return ErrTruncated
}

// SerializeTo prepends the frame's body and its padding.
func (l *Layer) SerializeTo(b gopacket.SerializeBuffer, _ gopacket.SerializeOptions) error {
	body, err := b.PrependBytes(minBody)
	if err == nil {
		l.Append(body[:0])
	}
	return err
}

func decodeLayer(data []byte, p gopacket.PacketBuilder) error {
	l := &Layer{}
	err := l.DecodeFromBytes(data, p)
	if err == nil {
		p.AddLayer(l)
	}
	return err
}
