package live

import (
	"errors"
	"io"
	"path/filepath"
	"testing"

	"golang.org/x/net/bpf"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

// keeper returns how many bytes of a frame the filter keeps.
func keeper(t testing.TB, chooser []bpf.Instruction, options Options) func([]byte) int {
	t.Helper()
	vm, err := bpf.NewVM(buildFilter(chooser, options))
	if err != nil {
		t.Fatal(err)
	}
	return func(frame []byte) int {
		n, err := vm.Run(frame)
		if err != nil {
			t.Fatal(err)
		}
		return min(n, len(frame))
	}
}

func TestFilterCutsWhereHeadersEnd(t *testing.T) {
	keep := keeper(t, nil, Options{})
	for _, f := range sample.Frames() {
		if got := keep(f.Data); got != f.Keep {
			t.Errorf("%s: kept %d of %d bytes, want %d", f.Name, got, len(f.Data), f.Keep)
		}
	}
}

func TestSnapLengthChangesTheCutAndNotTheChoice(t *testing.T) {
	for _, snap := range []int{40, 200, MaxSnapLength} {
		keep := keeper(t, nil, Options{SnapLength: snap})
		for _, f := range sample.Frames() {
			want := min(snap, len(f.Data))
			if f.Keep == 0 {
				want = 0
			}
			if got := keep(f.Data); got != want {
				t.Errorf("%s at %d: kept %d bytes, want %d", f.Name, snap, got, want)
			}
		}
	}
}

// A mirror may cut its copies anywhere, and a load past the end must not cost the frame.
func TestFilterKeepsWhatThereIsOfACutFrame(t *testing.T) {
	keep := keeper(t, nil, Options{})
	for _, f := range sample.Frames() {
		taken := false
		for n := range f.Keep + 1 {
			got := keep(f.Data[:n])
			if got != n && (taken || got != 0) {
				t.Fatalf("%s cut to %d bytes: kept %d", f.Name, n, got)
			}
			taken = got > 0
		}
	}
}

func TestChooserDecidesAndPayloadsStayOut(t *testing.T) {
	ipv4Only := []bpf.Instruction{
		bpf.LoadAbsolute{Off: 12, Size: 2},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: etherIPv4, SkipFalse: 1},
		bpf.RetConstant{Val: MaxSnapLength},
		bpf.RetConstant{},
	}
	keep := keeper(t, ipv4Only, Options{})
	want := map[string]int{"IPv4": 70, "TCP": 54, "DNS": 42, "IPv6": 0, "PFC": 0}
	for _, f := range sample.Frames() {
		if n, listed := want[f.Name]; listed && keep(f.Data) != n {
			t.Errorf("%s: kept %d bytes, want %d", f.Name, keep(f.Data), n)
		}
	}
}

// The decoder walks the same headers in its own way, and must find all of them in what is kept.
func TestFilterAgreesWithTheDecoder(t *testing.T) {
	keep, decoder := keeper(t, nil, Options{}), decode.NewDecoder(decode.Options{})
	check := func(name string, r *capture.Record) {
		var p decode.Packet
		decoder.Decode(r, &p)
		kept, headers := keep(r.Data), decoder.Layout(r).HeaderEnd
		hasPayload := p.Kind == decode.RoCE && p.Opcode.HasPayload() && !p.IsManagement()
		if p.Kind != decode.Other && kept < headers || hasPayload && kept != headers {
			t.Fatalf("%s: kept %d bytes, and the headers end at %d", name, kept, headers)
		}
	}
	for _, f := range sample.Frames() {
		if f.Keep > 0 {
			check(f.Name, &capture.Record{Data: f.Data, Length: uint32(len(f.Data)), LinkType: capture.LinkEthernet})
		}
	}
	files, _ := filepath.Glob("../../testdata/pcaps/*/*/*.pcap.gz")
	source, err := capture.Open(t.Context(), files, capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	r, err := source.Next()
	for ; err == nil; r, err = source.Next() {
		check(files[r.ID.Input()], r)
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}

// wantSameCut holds the shortcut for plain frames against the program that it stands in for.
func wantSameCut(t testing.TB, options Options) func([]byte) {
	filter, err := userFilter(options)
	if err != nil {
		t.Fatal(err)
	}
	keep := keeper(t, nil, options)
	return func(frame []byte) {
		if got, want := filter.Keep(frame, sniffer.Locate(frame)), keep(frame); got != want {
			t.Fatalf("%+v: the shortcut keeps %d bytes of %x, and the program %d", options, got, frame, want)
		}
	}
}

func TestShortcutAgreesWithTheProgram(t *testing.T) {
	for _, options := range []Options{{}, {SnapLength: 100}, {StorageHeaders: true}} {
		check := wantSameCut(t, options)
		for _, f := range sample.Frames() {
			for n := range min(len(f.Data), 120) {
				check(f.Data[:n])
			}
			check(f.Data)
		}
		frame := sample.Write(1, 1024)
		for op := range 256 {
			frame[42] = byte(op)
			check(frame)
		}
	}
}

func FuzzShortcut(f *testing.F) {
	for _, frame := range sample.Frames() {
		f.Add(frame.Data)
	}
	f.Fuzz(func(t *testing.T, frame []byte) { wantSameCut(t, Options{})(frame) })
}

func TestExtraPort(t *testing.T) {
	frame := sample.Write(1, 100)
	frame[37]++
	if usual, extra := keeper(t, nil, Options{})(frame), keeper(t, nil, Options{Port: 4792})(frame); usual != 0 || extra != 70 {
		t.Errorf("kept %d bytes by default and %d with the port, want 0 and 70", usual, extra)
	}
}

func TestMisplacesVLAN(t *testing.T) {
	for expression, want := range map[string]bool{
		"":                       false,
		"udp port 4791":          false,
		"vlan and udp port 4791": false,
		"udp port 4791 or (vlan and udp port 4791)":   false,
		"(vlan and udp) and (host a or host b)":       false,
		"udp or (vlan and (udp or (vlan and udp)))":   false,
		"(vlan and udp port 4791) or udp port 4791":   true,
		"(vlan&&udp port 4791)||ether proto 0x8808":   true,
		"vlan 5 or vlan 6":                            true,
		"udp or (vlan and udp) or ether proto 0x8808": true,
	} {
		if got := misplacesVLAN(expression); got != want {
			t.Errorf("%q: got %v", expression, got)
		}
	}
}

func FuzzFilter(f *testing.F) {
	for _, frame := range sample.Frames() {
		f.Add(frame.Data)
	}
	keep, choose := keeper(f, nil, Options{}), keeper(f, nil, Options{SnapLength: 1})
	f.Fuzz(func(t *testing.T, frame []byte) {
		frame = append(frame, make([]byte, 2*longestHeaders)...)
		if n := keep(frame); n+tagSize > longestHeaders || (n > 0) != (choose(frame) > 0) {
			t.Errorf("kept %d bytes by default and %d at a snap length of 1", n, choose(frame))
		}
	})
}
