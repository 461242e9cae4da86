package decode_test

import (
	"testing"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

func TestICMPErrorsThatQuoteRoCE(t *testing.T) {
	quote4, quote6 := writePacket(), ipv6(17, udp(bth.UDPPort, transport(write(), nil)))
	from4 := func(header uint32, mtu int, quote []byte) []byte {
		return outer(9, 1, u32(header<<16), u16(0), u16(mtu), quote)
	}
	for name, c := range map[string]struct {
		frame []byte
		cause decode.ICMPCause
		mtu   uint32
		qp    uint32
	}{
		"too big":                 {from4(0x0304, 1500, quote4[:64]), decode.TooBig, 1500, 0x123456},
		"a quote of eight bytes":  {from4(0x0b00, 0, quote4[:28]), decode.TimeExceeded, 0, 0},
		"port unreachable":        {from4(0x0303, 0, quote4), decode.Unreachable, 0, 0x123456},
		"too big for an underlay": {from4(0x0304, 1450, vxlan(4789, 7, writeFrame())[14:120]), decode.TooBig, 1450, 0x123456},
		"ICMPv6":                  {ethernet(0x86dd, ipv6(58, u32(2<<24), u32(1280), quote6)), decode.TooBig, 1280, 0x123456},
		"an echo":                 {frame: from4(0x0800, 0, quote4)},
		"a redirect":              {frame: from4(0x0501, 0, quote4)},
		"about DNS":               {frame: from4(0x0303, 0, ipv4(17, udp(53, pattern(20))))},
		"about a mirror's copy":   {frame: from4(0x0302, 0, erspan2(0, 0, writeFrame())[14:])},
	} {
		decoder := decode.NewDecoder(decode.Options{})
		var p decode.Packet
		decoder.Decode(record(c.frame), &p)
		switch {
		case c.cause == 0:
			if p.Kind != decode.Other || len(decoder.Mirrors()) > 0 {
				t.Errorf("%s: kind %d, mirrors %v", name, p.Kind, decoder.Mirrors())
			}
		case p.Kind != decode.ICMPError || p.Control.ICMP.Cause != c.cause || p.Control.ICMP.MTU != c.mtu || p.DestQP != c.qp:
			t.Errorf("%s: %+v", name, p)
		case name != "ICMPv6" && (p.Src.IP() != hostA4 || p.Control.ICMP.Router.IP().String() != "198.51.100.9"):
			t.Errorf("%s: %v about a packet of %v", name, p.Control.ICMP.Router.IP(), p.Src.IP())
		}
	}
}

func TestHintsNameOtherTraffic(t *testing.T) {
	decoder := decode.NewDecoder(decode.Options{})
	for _, frame := range [][]byte{
		ethernet(0x0806, pattern(28)), writeFrame(), ethernet(0x0800, ipv4(17, udp(4793, pattern(900)))), outer(1, 17, udp(4793, pattern(9))),
	} {
		decoder.Decode(record(frame), new(decode.Packet))
	}
	got := decoder.Hints().Others
	if len(got) != 2 || got[0].Protocol != decode.UltraEthernet || got[0].Frames != 2 || got[0].Src != hostA4 || got[1].Protocol != "ARP" {
		t.Errorf("%+v", got)
	}
}
