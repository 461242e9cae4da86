package analyze_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/analyze/internal/pause"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// link feeds an analyzer with frames that are made one at a time.
type link struct {
	*analyze.Analyzer
	frames uint64
	psn    bth.PSN
}

func newLink() *link { return &link{Analyzer: analyze.New(analyze.Options{LinkSpeed: 100e9})} }

func (l *link) add(at int64, p decode.Packet) {
	l.frames++
	p.Time, p.Frame = 1e18+at, capture.NewFrameID(0, l.frames)
	l.Add(&p)
}

// xoff pauses priority 3 for 335 us.
func (l *link) xoff(at int64, from decode.Packet) {
	from.Kind, from.Control = decode.Pause, &decode.Control{Pause: pfc.Frame{Opcode: 0x0101, Enabled: 1 << 3, Quanta: [8]uint16{3: 0xffff}}}
	l.add(at, from)
}

// data sends a new packet on priority 3, as many times as a mirror shows it.
func (l *link) data(at int64, to decode.Packet, copies int) {
	l.psn++
	to.Kind, to.Flags, to.PCP, to.Opcode = decode.RoCE, to.Flags|decode.HasMAC|decode.Tagged, 3, bth.WriteOnly
	to.Src, to.Dst, to.DestQP, to.PSN, to.IPID, to.Size = decode.Addr{1}, decode.Addr{2}, 7, l.psn, uint16(l.psn), 100
	for range copies {
		l.add(at, to)
	}
}

func (l *link) rows() string {
	r := l.Result()
	r.Describe([]capture.Input{{Interfaces: []capture.Interface{{Name: "left"}, {Name: "right"}, {}}}}, decode.NewDecoder(decode.Options{}))
	var rows []string
	for _, row := range r.PFC {
		rows = append(rows, fmt.Sprintf("%s: %d XOFF, %d ignored", strings.TrimPrefix(row.Sender(), "00:00:00:00:00:"), row.XOFF, row.Ignored.Value))
	}
	return strings.Join(rows, "; ")
}

func TestPausesAreCountedByPort(t *testing.T) {
	for want, other := range map[string]decode.Packet{
		"00: 2 XOFF, 1 ignored":                                             {},
		"00: 1 XOFF, 1 ignored; 01: 1 XOFF, 0 ignored":                      {SrcMAC: decode.MAC{5: 1}, Interface: 1},
		"00 (left): 1 XOFF, 1 ignored; 00 (right): 1 XOFF, 0 ignored":       {Interface: 1},
		"00 (left): 1 XOFF, 1 ignored; 00 (interface 2): 1 XOFF, 0 ignored": {Interface: 2},
		"00: 1 XOFF, 1 ignored; 00 (mirror 4): 1 XOFF, 0 ignored":           {Mirror: 5},
		"00 (in): 1 XOFF, 1 ignored; 00 (out): 1 XOFF, 0 ignored":           {Flags: decode.Egress},
	} {
		l := newLink()
		l.xoff(1, decode.Packet{})
		l.xoff(5000, other)
		l.data(50_001, decode.Packet{}, 1)
		if got := l.rows(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARepeatedPauseIsACopyOnlyWhereMostFramesComeTwice(t *testing.T) {
	for copies, want := range map[int]uint64{1: 2, 2: 1} {
		l := newLink()
		l.xoff(1, decode.Packet{}) // before anything shows a mirror
		l.xoff(300, decode.Packet{})
		for i := range int64(20) {
			l.data(1e6+1000*i, decode.Packet{}, copies)
		}
		if r := l.Result(); r.PFC[0].XOFF != want || r.Totals.PFCFrames != want || r.Timeline.XOFF[0] != want || r.Totals.Frames != r.Totals.RoCEFrames+want+r.Totals.MirrorDuplicates {
			t.Errorf("with %d copies of the data: %d XOFF and %+v, want %d", copies, r.PFC[0].XOFF, r.Totals, want)
		}
	}
}

func TestWhatPassesALimitIsCounted(t *testing.T) {
	l := newLink()
	for i := range pause.MaxPorts + 3 {
		from := decode.Packet{SrcMAC: decode.MAC{2, byte(i >> 8), byte(i)}}
		l.xoff(int64(i), from)
		from.Kind, from.Control = decode.LLDP, &decode.Control{DCBX: decode.DCBX{HasPFC: true}}
		l.add(int64(i), from)
	}
	for tos := range 200 {
		l.data(1e9, decode.Packet{TOS: uint8(tos)}, 1)
	}
	r := l.Result()
	if want := (analyze.Omitted{PauseFrames: 3, DCBXFrames: pause.MaxPorts + 3 - 256, Classes: 1}); r.Omitted != want || r.Totals.PFCFrames != pause.MaxPorts+3 {
		t.Errorf("got %+v of %d pause frames, want %+v", r.Omitted, r.Totals.PFCFrames, want)
	}
}

func TestResultsUseNoInternalType(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		if seen[of] {
			return
		}
		if seen[of] = true; strings.Contains(of.PkgPath(), "/internal/") {
			t.Errorf("%v is internal", of)
		}
		switch of.Kind() {
		case reflect.Map:
			check(of.Key())
			check(of.Elem())
		case reflect.Pointer, reflect.Slice, reflect.Array:
			check(of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				if field.IsExported() {
					check(field.Type)
				}
			}
		}
	}
	check(reflect.TypeFor[analyze.Result]())
	check(reflect.TypeFor[analyze.Options]())
}
