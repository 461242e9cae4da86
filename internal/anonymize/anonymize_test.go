package anonymize_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/demo"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

func newMap() *anonymize.Map { return anonymize.New([]byte("a secret for the tests")) }

func rewrite(m *anonymize.Map, data []byte, length int) (before, after decode.Packet, out []byte) {
	r := capture.Record{Data: data, Length: uint32(length), LinkType: capture.LinkEthernet}
	decoder := decode.NewDecoder(decode.Options{})
	decoder.Decode(&r, &before)
	r.Data = m.Frame(&r, &before, decoder.Layout(&r))
	decode.NewDecoder(decode.Options{}).Decode(&r, &after)
	return before, after, r.Data
}

func TestAddressesKeepTheirPrefixesAndKinds(t *testing.T) {
	m := newMap()
	of := func(s string) netip.Addr { return m.Address(netip.MustParseAddr(s)) }
	network := m.Network(netip.MustParsePrefix("10.1.0.0/24"))
	if !network.Contains(of("10.1.0.1")) || !network.Contains(of("10.1.0.200")) || network.Contains(of("10.1.1.1")) || network.Addr().String() == "10.1.0.0" {
		t.Errorf("the network became %v", network)
	}
	if of("::ffff:10.1.0.1").Unmap() != of("10.1.0.1") || !of("fe80::1").IsLinkLocalUnicast() || of("fe80::1").String() == "fe80::1" {
		t.Error("a GID must stay the same host as its IPv4 address, and a link-local one link-local")
	}
	if anonymize.Random().Address(netip.MustParseAddr("2001:db8::1")) == of("2001:db8::1") {
		t.Error("the secret makes no difference")
	}
	if short := m.Host("gpu7"); !strings.HasPrefix(m.Host("GPU7.example.net"), short+".") {
		t.Errorf("the long name does not start with %s", short)
	}
}

// The samples hold every tag and tunnel, with the same few addresses and one payload byte throughout.
func TestNothingOriginalIsLeftInAnyKindOfFrame(t *testing.T) {
	m := newMap()
	for _, f := range sample.Frames() {
		before, after, out := rewrite(m, f.Data, len(f.Data))
		for _, original := range []string{"\xc0\x00\x02\x01", "\xc0\x00\x02\x02", "\x20\x01\x0d\xb8", "\x02\x00\x00\x00\x00\x0a", "\x02\x00\x00\x00\x00\x0b", strings.Repeat(sample.Payload, 3)} {
			if bytes.Contains(out, []byte(original)) {
				t.Errorf("%s: %x is left in %x", f.Name, original, out)
			}
		}
		if before.Kind != decode.Other && (after.Kind != before.Kind || after.Flags != before.Flags || after.PSN != before.PSN || after.Length != before.Length) {
			t.Errorf("%s: %+v became %+v", f.Name, before, after)
		}
	}
}

// built returns a frame whose checksums come from gopacket.
func built(t *testing.T, h bth.Header, payload []byte, port layers.UDPPort) []byte {
	ip := &layers.IPv4{Version: 4, TTL: 64, Protocol: layers.IPProtocolUDP, SrcIP: []byte{192, 0, 2, 1}, DstIP: []byte{192, 0, 2, 2}}
	return serialized(t, ip, &layers.UDP{SrcPort: 49152, DstPort: port}, slices.Concat(h.Append(nil), payload, make([]byte, bth.ICRCSize)))
}

func serialized(t *testing.T, ip *layers.IPv4, udp *layers.UDP, body []byte) []byte {
	buffer := gopacket.NewSerializeBuffer()
	link := &layers.Ethernet{SrcMAC: make([]byte, 6), DstMAC: make([]byte, 6), EthernetType: layers.EthernetTypeIPv4}
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	if err := errors.Join(udp.SetNetworkLayerForChecksum(ip), gopacket.SerializeLayers(buffer, options, link, ip, udp, gopacket.Payload(body))); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

func TestChecksumsKeepTheirTruth(t *testing.T) {
	h := bth.Header{Opcode: bth.WriteOnly, PKey: 0xffff, DestQP: 9, RKey: 0xabcdef12, Address: 0x7f1122334000, DMALength: 128}
	frame := built(t, h, bytes.Repeat([]byte{7}, 128), bth.UDPPort)
	frame = new(bth.ICRC).Append(frame[:len(frame)-bth.ICRCSize], 14, 42)
	isRight := func(frame []byte) bool {
		p := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default)
		return bytes.Equal(serialized(t, p.NetworkLayer().(*layers.IPv4), p.TransportLayer().(*layers.UDP), frame[42:]), frame)
	}
	p := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default)
	frame = serialized(t, p.NetworkLayer().(*layers.IPv4), p.TransportLayer().(*layers.UDP), frame[42:])

	_, after, out := rewrite(newMap(), frame, len(frame))
	if !isRight(out) || !after.Has(decode.ICRCChecked) || after.Has(decode.ICRCWrong) || after.RKey == h.RKey || after.Address>>20 == h.Address>>20 {
		t.Errorf("a sound frame became %x", out)
	}
	frame[100] ^= 1
	if _, after, out = rewrite(newMap(), frame, len(frame)); isRight(out) || !after.Has(decode.ICRCWrong) {
		t.Errorf("a corrupted frame became %x", out)
	}
}

func TestLLDPKeepsOnlyDCBX(t *testing.T) {
	frame := slices.Concat([]byte("\x01\x80\xc2\x00\x00\x0e\x0c\x42\xa1\x11\x22\x33\x88\xcc"), []byte("\x02\x07\x04\x0c\x42\xa1\x11\x22\x33"),
		[]byte("\x0a\x09leaf-nine"), []byte("\xfe\x06\x00\x80\xc2\x0b\x08\x08\x00\x00"))
	before, after, out := rewrite(newMap(), frame, len(frame))
	if after.Control.DCBX != before.Control.DCBX || !after.Control.DCBX.HasPFC || bytes.Contains(out, []byte("leaf")) || bytes.Contains(out, frame[6:12]) {
		t.Errorf("%q", out)
	}
}

func findingsOf(t *testing.T, names []string) (found []string) {
	job := triage.Job{}
	for _, name := range names {
		job.CaptureSets = append(job.CaptureSets, compare.Capture{Name: filepath.Base(name)[:1] + fmt.Sprint(len(job.CaptureSets)), Files: []string{name}})
	}
	r, err := triage.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range r.Findings {
		found = append(found, fmt.Sprint(f.ID, f.Severity, f.Count))
	}
	return append(slices.Sorted(slices.Values(found)), r.Verdict.Level)
}

func TestCopiesGiveTheSameFindings(t *testing.T) {
	folders, _ := filepath.Glob("../../testdata/pcaps/*/*")
	var sets [][]string
	for _, folder := range folders {
		files, _ := filepath.Glob(folder + "/*.pcap.gz")
		sets = append(sets, files)
	}
	for _, in := range demo.Incidents() {
		if in.Name == "slow-target" || in.Name == "straggler" {
			captures, _ := in.Play()
			var whole bytes.Buffer
			path := filepath.Join(t.TempDir(), in.Name)
			if err := captures[0].Write(&whole, capture.Section{}); err != nil {
				t.Fatal(err)
			}
			damaged := slices.Concat(whole.Bytes()[:whole.Len()/2], make([]byte, whole.Len()/2))
			if err := errors.Join(os.WriteFile(path, whole.Bytes(), 0o666), os.WriteFile(path+"-damaged", damaged, 0o666), os.WriteFile(path+"-cut", whole.Bytes()[:whole.Len()-9], 0o666)); err != nil {
				t.Fatal(err)
			}
			sets = append(sets, []string{path}, []string{path + "-damaged"}, []string{path + "-cut"})
		}
	}
	for _, files := range sets {
		var copies []string
		if err := newMap().Copy(t.Context(), anonymize.Job{Files: files, Folder: t.TempDir()}, func(_, to, _ string) { copies = append(copies, to) }); err != nil {
			t.Fatal(err)
		}
		if want, got := findingsOf(t, files), findingsOf(t, copies); len(files) == 0 || !slices.Equal(got, want) {
			t.Errorf("%v: %v, want %v", files, got, want)
		}
	}
}

func FuzzFrame(f *testing.F) {
	for _, s := range sample.Frames() {
		f.Add(s.Data[:min(len(s.Data), 200)], uint16(len(s.Data)))
	}
	m := newMap()
	f.Fuzz(func(t *testing.T, data []byte, length uint16) {
		before, after, _ := rewrite(m, data, max(int(length), len(data)))
		if before.Kind == decode.RoCE && after.Kind == decode.RoCE && after.Src.IP() != m.Address(before.Src.IP()) {
			t.Errorf("%v became %v", before.Src.IP(), after.Src.IP())
		}
	})
}
