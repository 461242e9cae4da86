package pfc_test

import (
	"fmt"
	"log"
	"net"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// Build a frame that pauses priority 3, and decode it again.
func Example() {
	pfc.Register()

	buffer := gopacket.NewSerializeBuffer()
	err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{},
		&layers.Ethernet{SrcMAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}, DstMAC: net.HardwareAddr{1, 0x80, 0xc2, 0, 0, 1}, EthernetType: pfc.EtherType},
		&pfc.Layer{Frame: pfc.Frame{Opcode: pfc.PriorityPause, Enabled: 1 << 3, Quanta: [8]uint16{3: 0xffff}}},
	)
	if err != nil {
		log.Fatal(err)
	}

	packet := gopacket.NewPacket(buffer.Bytes(), layers.LayerTypeEthernet, gopacket.Default)
	if l, ok := packet.Layer(pfc.LayerType).(*pfc.Layer); ok {
		for priority, quanta := range l.Quanta {
			if l.Enabled>>priority&1 != 0 {
				fmt.Printf("priority %d pauses for %v at 100 Gb/s\n", priority, pfc.Duration(uint64(quanta), 100e9))
			}
		}
	}
	// Output: priority 3 pauses for 335.539µs at 100 Gb/s
}
