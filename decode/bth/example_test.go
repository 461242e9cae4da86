package bth_test

import (
	"fmt"
	"log"
	"net"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// Build an RDMA WRITE with gopacket, give it an ICRC, and decode it again.
func Example() {
	bth.Register()

	buffer := gopacket.NewSerializeBuffer()
	err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true},
		&layers.IPv4{Version: 4, TTL: 64, Protocol: layers.IPProtocolUDP, SrcIP: net.IP{192, 0, 2, 1}, DstIP: net.IP{192, 0, 2, 2}},
		&layers.UDP{SrcPort: 49152, DstPort: bth.UDPPort},
		&bth.Layer{Header: bth.Header{Opcode: bth.WriteOnly, PKey: 0xffff, DestQP: 0x11, PSN: 7, DMALength: 5}},
		gopacket.Payload("hello"),
	)
	if err != nil {
		log.Fatal(err)
	}
	const offset = 20 + 8 // of the BTH, after IPv4 and UDP
	var icrc bth.ICRC
	covered := buffer.Bytes()[:len(buffer.Bytes())-bth.ICRCSize]
	wire := icrc.Append(covered, 0, offset)

	packet := gopacket.NewPacket(wire, layers.LayerTypeIPv4, gopacket.Default)
	if l, ok := packet.Layer(bth.LayerType).(*bth.Layer); ok {
		data, stored, _ := l.Split()
		fmt.Printf("%v to QP %#x, PSN %d: %q\n", l.Opcode, l.DestQP, l.PSN, data)
		fmt.Println("ICRC right:", stored == icrc.Sum(covered, offset))
	}
	// Output:
	// RC WRITE_ONLY to QP 0x11, PSN 7: "hello"
	// ICRC right: true
}

// A DecodingLayerParser reuses its layers, and does not allocate.
func ExampleLayer() {
	bth.Register()

	nak := bth.Header{Opcode: bth.Acknowledge, PSN: 42, Syndrome: bth.NAKSequence}
	datagram := nak.Append([]byte{0xc0, 0x00, 0x12, 0xb7, 0, 24, 0, 0})

	var udp layers.UDP
	var transport bth.Layer
	var rest gopacket.Payload
	var decoded []gopacket.LayerType
	parser := gopacket.NewDecodingLayerParser(layers.LayerTypeUDP, &udp, &transport, &rest)
	if err := parser.DecodeLayers(datagram, &decoded); err != nil {
		log.Fatal(err)
	}
	fmt.Println(decoded, transport.Syndrome, transport.PSN)
	// Output: [UDP BTH] NAK (PSN sequence error) 42
}
