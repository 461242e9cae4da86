package decode_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

func plainWrite() decode.Packet {
	packet := writePacket()
	return decode.Packet{
		Time: epoch, Frame: 1, Kind: decode.RoCE,
		Flags: decode.HasMAC | decode.AckRequest | decode.HasRETH | decode.ICRCChecked,
		Src:   hostA4.As16(), Dst: hostB4.As16(), SrcMAC: macA, DstMAC: macB,
		Opcode: bth.WriteOnly, DestQP: 0x123456, PSN: 0xfedcba, DMALength: 101, Address: write().Address, RKey: write().RKey,
		ICRC:    binary.LittleEndian.Uint32(packet[len(packet)-4:]),
		Payload: 101, Size: 164, Length: 178, SrcPort: 49152, IPID: 0x1234, TOS: 0x6a, TTL: 64,
	}
}

func TestPacketFitsTwoCacheLines(t *testing.T) {
	if size := unsafe.Sizeof(decode.Packet{}); size > 128 {
		t.Errorf("Packet has %d bytes", size)
	}
}

func TestWrappings(t *testing.T) {
	var got decode.Packet // reused, so that anything left over shows
	for _, w := range wrappings() {
		t.Run(w.name, func(t *testing.T) {
			d := decode.NewDecoder(decode.Options{})
			want := plainWrite()
			w.adjust(&want)
			d.Decode(w.record(), &got)
			want.Mirror = uint8(len(d.Mirrors()))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			at := bytes.Index(w.frame, writePacket()) + 28
			if diff := cmp.Diff(decode.Layout{BTH: at, HeaderEnd: at + 28, Encapsulations: w.names}, d.Layout(w.record()), cmpopts.IgnoreFields(decode.Layout{}, "Parts")); diff != "" {
				t.Errorf("layout (-want +got):\n%s", diff)
			}
		})
	}
}

func TestCutAtEveryByte(t *testing.T) {
	for _, w := range wrappings() {
		at, whole := bytes.Index(w.frame, writePacket())+28, decodeOne(w.record())
		for size := range at - 28 + len(writePacket()) {
			for _, byMirror := range []bool{false, true} {
				r := w.record()
				if r.Data = slices.Clip(r.Data[:size]); byMirror {
					r.Length = uint32(size)
				}
				got := decodeOne(r)
				if size < at+bth.Size {
					if got.Kind == decode.RoCE || got.Kind == decode.Malformed || !w.beyondTshark && got.Kind != decode.Clipped {
						t.Fatalf("%s cut to %d: kind %d", w.name, size, got.Kind)
					}
					continue
				}
				want := whole
				want.Flags, want.ICRC = want.Flags&^decode.ICRCChecked, 0
				if size < at+28 {
					want.Flags, want.DMALength, want.Address, want.RKey = want.Flags&^decode.HasRETH, 0, 0, 0
				}
				if byMirror {
					want.Flags, want.Length = want.Flags|decode.Shortened, got.Length
				}
				if got != want {
					t.Fatalf("%s cut to %d (-want +got):\n%s", w.name, size, cmp.Diff(want, got))
				}
			}
		}
	}
}

func changed(data []byte, at int, values ...byte) []byte {
	data = slices.Clone(data)
	copy(data[at:], values)
	return data
}

func TestNetworkLayers(t *testing.T) {
	body := transport(write(), pattern(101))
	datagram := udp(bth.UDPPort, body)
	const facts = decode.IPv6 | decode.V1 | decode.ICRCChecked | decode.ICRCWrong | decode.Shortened
	for _, test := range []struct {
		name  string
		frame []byte
		kind  decode.Kind
		flags decode.Flags
	}{
		{"IPv6", ethernet(0x86dd, seal(ipv6(17, datagram), 48)), decode.RoCE, decode.IPv6 | decode.ICRCChecked},
		{"RoCEv1", ethernet(0x8915, seal(ipv6(0x1b, body), 40)), decode.RoCE, decode.V1 | decode.ICRCChecked},
		{"IPv4 options", ethernet(0x0800, seal(changed(ipv4(17, u32(0x01010101), datagram), 0, 0x46), 32)), decode.RoCE, decode.ICRCChecked},
		{"IPv6 extensions", ethernet(0x86dd, seal(ipv6(0, []byte{60, 0}, make([]byte, 6), []byte{17, 1}, make([]byte, 14), datagram), 72)), decode.RoCE, decode.IPv6 | decode.ICRCChecked},
		{"first fragment", ethernet(0x0800, changed(ipv4(17, datagram[:64]), 6, 0x20), pattern(200)), decode.RoCE, 0},
		{"first IPv6 fragment", ethernet(0x86dd, ipv6(44, []byte{17, 0, 0, 1}, u32(1), datagram[:64])), decode.RoCE, decode.IPv6},
		{"first fragment of a mirror copy", changed(gre(0x6558, writeFrame()[:100]), 20, 0x20), decode.RoCE, 0},
		{"later fragment", changed(writeFrame(), 20, 0, 8), decode.Other, 0},
		{"later IPv6 fragment", ethernet(0x86dd, ipv6(44, []byte{17, 0, 0, 64}, u32(1), datagram)), decode.Other, decode.IPv6},
		{"only the IP length mended", ethernet(0x0800, ipv4(17, datagram[:64]), pattern(200)), decode.RoCE, decode.Shortened},
		{"flipped payload bit", changed(writeFrame(), 100, 0), decode.RoCE, decode.ICRCChecked | decode.ICRCWrong},
		{"new ToS, TTL and BECN", changed(changed(changed(writeFrame(), 15, 3), 22, 9), 46, 0x40), decode.RoCE, decode.ICRCChecked},
		{"IPv4 header too short", changed(writeFrame(), 14, 0x44), decode.Malformed, 0},
		{"wrong IP version", changed(writeFrame(), 14, 0x65), decode.Malformed, 0},
		{"UDP length below its header", changed(writeFrame(), 38, 0, 7), decode.Malformed, 0},
		{"GRH without a BTH", ethernet(0x8915, ipv6(17, body)), decode.Malformed, 0},
	} {
		p := decodeOne(record(test.frame))
		if p.Kind != test.kind || p.Flags&facts != test.flags {
			t.Errorf("%s: kind %d, flags %#x; want %d, %#x", test.name, p.Kind, p.Flags&facts, test.kind, test.flags)
		}
		if p.Kind == decode.RoCE && (p.PSN != 0xfedcba || p.Payload != 101) {
			t.Errorf("%s: PSN %#x, payload %d", test.name, p.PSN, p.Payload)
		}
	}
}

func TestACutIsNoICRCError(t *testing.T) {
	withFCS := func(frame []byte) []byte {
		return binary.LittleEndian.AppendUint32(slices.Clone(frame), crc32.ChecksumIEEE(frame))
	}
	frame, large := writeFrame(), ethernet(0x0800, roce4(write(), pattern(1024)))
	corrupt, cut, trailer := changed(frame, 100, 0), len(frame)-2, pattern(16)
	for _, test := range []struct {
		name   string
		frames [][]byte // the last is judged
		wrong  bool
	}{
		{"an FCS fills the gap", [][]byte{withFCS(frame[:cut])}, false},
		{"a trailer fills it, and others were cut there", [][]byte{cat(large[:cut], trailer), cat(frame[:cut], trailer)}, false},
		{"a trailer fills it, and whole frames have one", [][]byte{cat(frame, trailer), cat(frame[:cut], trailer)}, false},
		{"the mirror says so", [][]byte{erspan2(0, 1<<10, cat(frame[:cut], trailer))}, false},
		{"corrupt, with an FCS", [][]byte{withFCS(frame), withFCS(corrupt)}, true},
		{"corrupt, below the cut", [][]byte{large[:256], corrupt}, true},
		{"corrupt, where only some have a trailer", [][]byte{cat(frame, trailer), frame, corrupt}, true},
	} {
		d := decode.NewDecoder(decode.Options{})
		var p decode.Packet
		for _, frame := range test.frames {
			d.Decode(record(frame), &p)
		}
		if p.Kind != decode.RoCE || p.Has(decode.ICRCWrong) != test.wrong || p.Has(decode.ICRCChecked) != test.wrong {
			t.Errorf("%s: kind %d, flags %#x", test.name, p.Kind, p.Flags)
		}
	}
}

func TestWhatCountsAsRoCE(t *testing.T) {
	socket := func(payload []byte) []byte {
		return changed(ethernet(0x0800, ipv4(17, udp(bth.UDPPort, payload))), 40, 0xbe, 0xef)
	}
	for _, test := range []struct {
		name  string
		frame []byte
		roce  bool
	}{
		{"zeros", socket(make([]byte, 1024)), false},
		{"text", socket([]byte("hello from netcat, is this open?\n")), false},
		{"too short", socket(pattern(15)), false},
		{"a numbered test stream", socket(cat(u32(7), u32(1_700_000_000), u32(5), pattern(1436))), false},
		{"a UDP checksum", socket(transport(write(), pattern(101))), true},
		{"a manufacturer's opcode", changed(writeFrame(), 42, 0xd0), true},
		{"trimmed with both lengths mended", ethernet(0x0800, ipv4(17, udp(bth.UDPPort, transport(bth.Header{Opcode: bth.WriteMiddle, PKey: 0xffff, DestQP: 9}, pattern(200))))), true},
		{"odd, with a right ICRC", ethernet(0x0800, roce4(bth.Header{Version: 1}, nil)), true},
	} {
		d := decode.NewDecoder(decode.Options{})
		var p decode.Packet
		d.Decode(record(test.frame), &p)
		if (p.Kind == decode.RoCE) != test.roce || (d.Hints().NotRoCE == 0) != test.roce {
			t.Errorf("%s: kind %d, hints %+v", test.name, p.Kind, d.Hints())
		}
	}
}

func TestDCHasNoRCHeaders(t *testing.T) {
	nak := bth.Header{Opcode: bth.Opcode(bth.RD) | bth.Acknowledge, PKey: 0xffff, DestQP: 9, Syndrome: bth.NAKSequence}
	if p := decodeOne(record(ethernet(0x0800, roce4(nak, pattern(8))))); p.Kind != decode.RoCE || p.Has(decode.HasAETH) {
		t.Errorf("kind %d, flags %#x", p.Kind, p.Flags)
	}
}

func TestHintsAndPort(t *testing.T) {
	elsewhere := ethernet(0x0800, seal(ipv4(17, udp(5000, transport(write(), pattern(101)))), 28))
	deep := writeFrame()
	for range 4 {
		deep = vxlan(4789, 1, deep)
	}
	if p := decodeOne(record(deep)); p.Kind != decode.RoCE {
		t.Errorf("four tunnels deep: kind %d", p.Kind)
	}
	d := decode.NewDecoder(decode.Options{})
	var p decode.Packet
	for _, r := range []*capture.Record{
		record(elsewhere), record(elsewhere), record(ethernet(0x0800, ipv4(17, udp(53, pattern(40))))),
		record(gre(0x1234, pattern(40))), record(erspan3(1, 1, 0, 7<<10, pattern(40))), record(vxlan(4789, 1, deep)),
		record(ethernet(0x88e5, pattern(40))), {Data: pattern(40), LinkType: 247},
	} {
		d.Layout(r) // must not count
		d.Decode(r, &p)
	}
	want := decode.Hints{
		UnknownLinks:    []decode.LinkCount{{LinkType: 247, Name: "link type 247 (native InfiniBand)", Frames: 1}},
		UndecodedMirror: 2, TooDeep: 1, Encrypted: 1, OtherPort: 5000, OtherPortFrames: 2,
	}
	if diff := cmp.Diff(want, d.Hints(), cmpopts.IgnoreFields(decode.Hints{}, "Others")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	d = decode.NewDecoder(decode.Options{Port: 5000})
	for _, frame := range [][]byte{elsewhere, writeFrame()} {
		if d.Decode(record(frame), &p); p.Kind != decode.RoCE {
			t.Errorf("with Port set: kind %d", p.Kind)
		}
	}
}

func TestCheckLinks(t *testing.T) {
	native, wired := capture.Interface{LinkType: 247}, capture.Interface{LinkType: capture.LinkEthernet}
	usable := []capture.Input{
		{Name: "mixed", Frames: 1, Interfaces: []capture.Interface{native, wired}},
		{Name: "no frames", Interfaces: []capture.Interface{native}},
	}
	if err := decode.CheckLinks(usable); err != nil {
		t.Error(err)
	}
	err := decode.CheckLinks(append(usable, capture.Input{Name: "ib.pcap", Frames: 1, Interfaces: []capture.Interface{native, native}}))
	if err == nil || !strings.HasPrefix(err.Error(), "ib.pcap: cannot decode link type 247 (native InfiniBand);") {
		t.Errorf("got %v", err)
	}
}

func controlFrames() (pause, lldp, cm []byte, want decode.Control) {
	want.Pause = pfc.Frame{Opcode: pfc.PriorityPause, Enabled: 8, Quanta: [8]uint16{3: 0xffff}}
	want.CM = bth.CM{Kind: bth.CMReply, LocalID: 1, RemoteID: 2, QP: 3, StartPSN: 4}
	want.DCBX = decode.DCBX{HasPFC: true, Willing: true, PFCEnabled: 8, RoCEPriorities: 1<<3 | 1<<4, DSCPPriorities: [64]uint8{48: 1 << 6}}
	element := func(kind int, value string) []byte { return cat(u16(kind<<9|len(value)), []byte(value)) }
	lldp = ethernet(0x88cc, element(5, "leaf1"), element(127, "\x00\x80\xc2\x0b\x88\x08"),
		// UDP 4791 on 3, EtherType 0x8915 on 4, DSCP 48 on 6, and TCP 4791 on 5, which is not RoCE.
		element(127, "\x00\x80\xc2\x0c\x00"+"\x63\x12\xb7"+"\x81\x89\x15"+"\xc5\x00\x30"+"\xa2\x12\xb7"), element(0, ""))
	datagram := bth.Header{Opcode: bth.Opcode(bth.UD) | bth.SendOnly, PKey: 0xffff, DestQP: 1, SourceQP: 1}
	return ethernet(pfc.EtherType, want.Pause.Append(nil)), lldp, ethernet(0x0800, roce4(datagram, want.CM.Append(nil))), want
}

func TestControlFrames(t *testing.T) {
	pause, lldp, cm, want := controlFrames()
	d := decode.NewDecoder(decode.Options{})
	for _, stripped := range []bool{false, true} {
		var p decode.Packet
		for kind, frame := range map[decode.Kind][]byte{decode.Pause: pause, decode.LLDP: lldp, decode.RoCE: cm} {
			r := record(frame)
			if stripped {
				r.Data = r.Data[:d.Layout(r).HeaderEnd]
			}
			if d.Decode(r, &p); p.Kind != kind {
				t.Errorf("kind %d, want %d", p.Kind, kind)
			}
		}
		if diff := cmp.Diff(&want, p.Control); diff != "" {
			t.Errorf("stripped %v (-want +got):\n%s", stripped, diff)
		}
	}
	if p := decodeOne(record(pause[:33])); p.Kind != decode.Clipped {
		t.Errorf("a cut pause frame: kind %d", p.Kind)
	}
	if p := decodeOne(record(changed(pause, 14, 0, 2))); p.Kind != decode.Other {
		t.Errorf("another MAC control opcode: kind %d", p.Kind)
	}
}

func everyRecord() []*capture.Record {
	pause, lldp, cm, _ := controlFrames()
	records := []*capture.Record{
		record(pause), record(lldp), record(cm), record(ethernet(0x1234)), record(ethernet(0x0800, ipv4(99))),
		record(ethernet(0x86dd, ipv6(0, []byte{17, 0}, make([]byte, 6), udp(53, pattern(20))))),
		record(ethernet(0x8915, seal(ipv6(0x1b, transport(write(), nil)), 40))),
	}
	for _, w := range wrappings() {
		records = append(records, w.record())
	}
	return records
}

func TestDecodeDoesNotAllocate(t *testing.T) {
	d, records := decode.NewDecoder(decode.Options{}), everyRecord()
	var p decode.Packet
	allocations := testing.AllocsPerRun(10, func() {
		for _, r := range records {
			d.Decode(r, &p)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// checkSane decodes a frame that may hold anything.
func checkSane(t *testing.T, d *decode.Decoder, r *capture.Record) {
	var p decode.Packet
	d.Decode(r, &p)
	layout := d.Layout(r)
	if layout.HeaderEnd < 0 || layout.HeaderEnd > len(r.Data) || (layout.BTH != 0) != (p.Kind == decode.RoCE) ||
		p.Kind == decode.RoCE && (layout.BTH+bth.Size > layout.HeaderEnd || p.Payload > p.Size) {
		t.Fatalf("frame %x: layout %+v, packet %+v", r.Data, layout, p)
	}
}

func TestDamagedFrames(t *testing.T) {
	random, records := rand.New(rand.NewPCG(5, 6)), everyRecord()
	d := decode.NewDecoder(decode.Options{})
	for range 200_000 {
		r := *records[random.IntN(len(records))]
		r.Data = slices.Clip(slices.Clone(r.Data[:min(len(r.Data), 1+random.IntN(400))]))
		for range 1 + random.IntN(4) {
			r.Data[random.IntN(min(len(r.Data), 130))] = byte(random.Uint32() >> random.IntN(32))
		}
		r.Length = max(uint32(len(r.Data)), r.Length>>random.IntN(2))
		checkSane(t, d, &r)
	}
}

func FuzzDecode(f *testing.F) {
	for _, r := range everyRecord() {
		f.Add(r.Data, uint16(r.LinkType), uint32(0), int64(epoch))
	}
	stamped := record(erspan3(1, 5, 77, 2, writeFrame()))
	f.Fuzz(func(t *testing.T, data []byte, link uint16, length uint32, time int64) {
		d := decode.NewDecoder(decode.Options{})
		d.Decode(stamped, new(decode.Packet)) // so that there is a clock to compare with
		checkSane(t, d, &capture.Record{Data: slices.Clip(data), Length: max(length, uint32(len(data))), LinkType: capture.LinkType(link), Time: time})
	})
}
