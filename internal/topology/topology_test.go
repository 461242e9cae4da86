package topology_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/topology"
)

type (
	packets = []decode.Packet
	edit    = func(*decode.Packet)
)

// writes returns n requests from one host to the next, from a PSN on, with an ACK after every fourth.
func writes(host byte, from, n int) (all packets) {
	src, dst := decode.Addr{15: host}, decode.Addr{15: host + 1}
	a, b := decode.MAC{5: 0xa}, decode.MAC{5: 0xb}
	for i := from; i < from+n; i++ {
		p := decode.Packet{
			Kind: decode.RoCE, Time: int64(i) * 1000, Src: src, Dst: dst, SrcMAC: a, DstMAC: b, DestQP: 7,
			PSN: bth.PSN(0).Add(i), IPID: uint16(i + 1), TTL: 64, Opcode: bth.SendOnly,
		}
		if all = append(all, p); i%4 == 3 {
			p.Src, p.Dst, p.SrcMAC, p.DstMAC, p.Opcode, p.Flags, p.MSN = dst, src, b, a, bth.Acknowledge, decode.HasAETH, uint32(i)
			all = append(all, p)
		}
	}
	return all
}

func at(all packets, edits ...edit) packets {
	all = slices.Clone(all)
	for i := range all {
		for _, change := range edits {
			change(&all[i])
		}
	}
	return all
}

func file(n int) edit       { return func(p *decode.Packet) { p.Frame = capture.NewFrameID(n, 1) } }
func port(n uint16) edit    { return func(p *decode.Packet) { p.Interface = n } }
func session(n uint8) edit  { return func(p *decode.Packet) { p.Mirror = n } }
func later(ns int64) edit   { return func(p *decode.Packet) { p.Time += ns } }
func in(p *decode.Packet)   { p.Flags |= decode.Ingress }
func out(p *decode.Packet)  { p.Flags |= decode.Egress }
func hop(p *decode.Packet)  { p.TTL-- }
func noID(p *decode.Packet) { p.IPID = 0 }
func link(n byte) edit      { return func(p *decode.Packet) { p.SrcMAC[0], p.DstMAC[0] = n, n } }

func only(all packets, acks bool) packets {
	return slices.DeleteFunc(slices.Clone(all), func(p decode.Packet) bool { return p.Has(decode.HasAETH) != acks })
}

func layoutOf(choice string, parts ...packets) (*topology.Layout, error) {
	var c topology.Choice
	if err := c.Set(choice); err != nil {
		return nil, err
	}
	finder := topology.NewFinder(c)
	var inputs []capture.Input
	for _, part := range parts {
		for finder.Add(part); len(inputs) <= part[0].Frame.Input(); {
			inputs = append(inputs, capture.Input{Name: fmt.Sprint("f", len(inputs)), Interfaces: []capture.Interface{{Name: "swp1"}, {Name: "swp2"}}})
		}
	}
	mirrors := []decode.Mirror{{Source: "10.0.0.1", Session: 1}, {Source: "10.0.0.1", Session: 2}, {Source: "10.0.0.2", Session: 1}, {Source: "10.0.0.3", Session: 1}}
	return finder.Layout(inputs, mirrors), nil
}

func names(l *topology.Layout) string {
	var all []string
	for _, p := range l.Points {
		all = append(all, p.Label+strings.Join(p.Files, "+"))
	}
	return strings.Join(all, ", ")
}

func TestLayouts(t *testing.T) {
	const hour = 3600e9
	traffic, rest, other := writes(1, 0, 400), writes(1, 400, 400), writes(5, 0, 400)
	second := at(traffic, func(p *decode.Packet) { p.DestQP++ })
	both := slices.Concat(traffic, second)
	resent := at(only(traffic[450:], false), noID, later(1e6))
	for _, c := range []struct {
		name, choice string
		parts        []packets
		want         string
	}{
		{"one point", "auto", []packets{traffic}, ""},
		{"exact copies", "auto", []packets{traffic, traffic}, ""},
		{"interfaces", "auto", []packets{traffic, at(traffic, port(1))}, "swp1, swp2"},
		{"two ports with their own traffic", "auto", []packets{traffic, at(other, port(1))}, ""},
		{"a TAP's halves", "auto", []packets{only(traffic, false), at(only(traffic, true), port(1))}, ""},
		{"sessions", "auto", []packets{at(traffic, session(1)), at(traffic, session(2))}, "session 1, session 2"},
		{"switches", "auto", []packets{at(traffic, session(1)), at(traffic, session(3))}, "10.0.0.1, 10.0.0.2"},
		{"parallel switches", "auto", []packets{at(both, session(1)), at(traffic, session(3)), at(second, session(4))}, "10.0.0.1, 10.0.0.2, 10.0.0.3"},
		{"a session for each direction", "auto", []packets{at(only(traffic, false), session(1)), at(only(traffic, true), session(2)), at(traffic, session(3))}, "10.0.0.1, 10.0.0.2"},
		{"direction", "auto", []packets{at(traffic, out, hop), at(traffic, in)}, "ingress, egress"},
		{"both directions of one port", "auto", []packets{at(only(traffic, false), in), at(only(traffic, true), out)}, ""},
		{"direction within a switch", "auto", []packets{at(traffic, session(1), in), at(traffic, session(1), out), at(traffic, session(3), in)}, "10.0.0.1 ingress, 10.0.0.1 egress, 10.0.0.2"},
		{"links", "auto", []packets{traffic, at(traffic, link(2), hop)}, "TTL 64, TTL 63"},
		{"answers on other links", "auto", []packets{at(only(traffic, false), link(2)), at(only(traffic, false), link(4), hop), at(only(traffic, true), link(6)), at(only(traffic, true), link(8), hop)}, "TTL 64, TTL 63"},
		{"TTL alone", "auto", []packets{at(traffic, hop, noID), at(traffic, noID)}, "TTL 64, TTL 63"},
		{"resends on another link", "auto", []packets{at(traffic, noID), at(resent, link(2), hop)}, ""},
		{"two ends", "auto", []packets{traffic, at(traffic, file(1), later(5))}, "f0, f1"},
		{"two ends over IPv6, an hour apart", "auto", []packets{at(traffic, noID), at(traffic, noID, file(1), later(hour))}, "f0, f1"},
		{"two ends that barely overlap", "auto", []packets{traffic, at(writes(1, 390, 400), file(1), later(5))}, "f0, f1"},
		{"a file and its copy", "auto", []packets{traffic, at(traffic, file(1))}, ""},
		{"rotation", "auto", []packets{traffic, at(rest, file(1))}, ""},
		{"resends in the next file", "auto", []packets{at(traffic, noID), at(resent, file(1))}, ""},
		{"rotation at two ends", "auto", []packets{traffic, at(rest, file(1)), at(traffic, file(2), later(hour)), at(rest, file(3), later(hour))}, "f0+f1, f2+f3"},
		{"a ring cut between two copies", "auto", []packets{traffic, at(traffic[:490], port(1)), at(traffic[490:], port(1), file(1), later(2e4)), at(rest, file(1), later(2e4)), at(rest, port(1), file(1), later(2e4))}, "swp1, swp2"},
		{"parallel files on clocks apart", "auto", []packets{both, at(traffic, file(1), later(hour)), at(second, file(2), later(2*hour))}, "f0, f1, f2"},
		{"an unrelated file", "auto", []packets{traffic, at(traffic, file(1), later(5)), at(other, file(2), later(hour))}, "f0, f1, f2"},
		{"taken as one", "one", []packets{traffic, at(traffic, port(1))}, ""},
		{"split by order", "interface", []packets{traffic, at(other, port(1))}, "swp1, swp2"},
		{"only by what was named", "ttl", []packets{traffic, at(traffic, port(1), hop)}, "TTL 64, TTL 63"},
	} {
		if layout, err := layoutOf(c.choice, c.parts...); err != nil || names(layout) != c.want {
			t.Errorf("%s: the points are %q, want %q; error %v", c.name, names(layout), c.want, err)
		}
	}
}

func TestCopiesWithNoTrait(t *testing.T) {
	traffic := writes(1, 0, 400)
	for _, c := range []struct {
		name        string
		first, then packets
		duplicates  float64
		split       bool
	}{
		{"a mirror's duplicates", traffic, at(traffic, later(5)), 0.5, false},
		{"a CE mark", at(traffic, func(p *decode.Packet) { p.TOS = decode.ECT0 }), at(traffic, later(5), func(p *decode.Packet) { p.TOS = decode.CE }), 0.5, false},
		{"a new DSCP", traffic, at(traffic, later(5), func(p *decode.Packet) { p.TOS = 26 << 2 }), 0.5, true},
		{"two clocks", traffic, at(traffic, later(2e9)), 0.1, true},
		{"two clocks over IPv6", at(traffic, noID), at(traffic, noID, later(2e9), func(p *decode.Packet) { p.Time += int64(p.Src[15]) }), 0, true},
		{"every packet resent and answered twice over IPv6", at(traffic, noID), at(traffic, noID, later(2e7)), 0, false},
		{"every request resent over IPv6", at(traffic, noID), at(only(traffic, false), noID, later(2e9)), 0, false},
	} {
		finder := topology.NewFinder(topology.Choice{})
		finder.Add(slices.Concat(c.first, c.then))
		var layout *topology.Layout
		if twins := finder.Copies(c.duplicates); twins != nil {
			twins.Add(slices.Concat(c.first, c.then))
			layout, _ = twins.Layout()
		}
		if (layout != nil) != c.split {
			t.Errorf("%s: the layout is %+v", c.name, layout)
		} else if c.split {
			pointOf := layout.Sorter()
			for i, p := range slices.Concat(c.first, c.then) {
				if got := pointOf(&p); got != i/len(c.first) {
					t.Fatalf("%s: frame %d went to point %d", c.name, i+1, got)
				}
			}
		}
	}
}

func TestCopiesTooFarApartAreRefused(t *testing.T) {
	const lag, chunk = 900_000, 10_000 // requests, each of a microsecond
	if testing.Short() {
		t.Skip("it takes over a million frames")
	}
	each := func(visit func(packets)) {
		for from := 0; from < 2*lag+3*chunk; from += chunk {
			if from < lag+3*chunk {
				visit(writes(1, from, chunk))
			}
			if from >= lag {
				visit(at(writes(1, from-lag, chunk), later(lag*1000)))
			}
		}
	}
	finder := topology.NewFinder(topology.Choice{})
	each(finder.Add)
	twins := finder.Copies(0)
	each(twins.Add)
	if _, err := twins.Layout(); !errors.Is(err, topology.ErrEntangled) {
		t.Errorf("the error is %v", err)
	}
}

func TestAMirrorOfAWholeSwitchGoesByTTL(t *testing.T) {
	var parts []packets
	for host := range byte(20) {
		traffic := writes(2*host, 0, 40)
		parts = append(parts, at(traffic, link(2*host)), at(traffic, link(2*host+1), hop))
	}
	if layout, _ := layoutOf("auto", parts...); names(layout) != "TTL 64, TTL 63" {
		t.Errorf("the points are %q", names(layout))
	}
}

func TestAPauseFrameGoesToItsSendersLink(t *testing.T) {
	traffic := writes(1, 0, 100)
	layout, _ := layoutOf("auto", traffic, at(traffic, link(2), hop))
	pointOf := layout.Sorter()
	for want, src := range []decode.MAC{{5: 0xb}, {0: 2, 5: 0xb}} {
		if got := pointOf(&decode.Packet{Kind: decode.Pause, SrcMAC: src, DstMAC: decode.MAC{1, 0x80, 0xc2, 0, 0, 1}}); got != want {
			t.Errorf("a pause from %x went to point %d, want %d", src, got, want)
		}
	}
}

func TestWatchEndsOnlyForSeveralPoints(t *testing.T) {
	for points, want := range map[uint16]error{1: nil, 2: topology.ErrSeveral} {
		finder, read := topology.NewFinder(topology.Choice{}), 0
		var err error
		for ; read < 100_000 && err == nil; read += 1000 {
			for i := uint16(0); i < points && err == nil; i++ {
				err = finder.Watch(at(writes(1, read, 1000), port(i)))
			}
		}
		if !errors.Is(err, want) || want != nil && read > 10_000 {
			t.Errorf("%d points: %v after %d requests", points, err, read)
		}
	}
}

func FuzzChoice(f *testing.F) {
	for _, text := range []string{"auto", "one", "session,direction", "MAC, ttl", "", "port"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var c, again topology.Choice
		if c.Set(text) == nil && (again.Set(c.String()) != nil || again.String() != c.String()) {
			t.Errorf("%q is written %q, which reads as %q", text, c.String(), again.String())
		}
	})
}

// FuzzLayout takes each byte pair for one packet and the place where it was copied.
func FuzzLayout(f *testing.F) {
	f.Add([]byte{1, 0, 1, 1, 2, 0, 2, 1, 3, 4, 3, 64})
	f.Fuzz(func(t *testing.T, data []byte) {
		var all packets
		for ; len(data) >= 2; data = data[2:] {
			where := data[1]
			all = append(all, at(writes(1, int(data[0]), 1), port(uint16(where&1)), session(where>>1&7), link(where>>4&3), func(p *decode.Packet) { p.TTL = where >> 6 })...)
		}
		if len(all) == 0 {
			return
		}
		layout, _ := layoutOf("auto", all)
		labels, pointOf := map[string]bool{}, layout.Sorter()
		for i := range all {
			labels[layout.Points[pointOf(&all[i])].Label] = true
		}
		if len(labels) != len(layout.Points) {
			t.Errorf("the frames went to %d of the points %q", len(labels), names(layout))
		}
	})
}
