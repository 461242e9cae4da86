//go:build browser

package browser

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fabric"
)

// hostile would make an element, and run a script, if it were ever taken for markup.
const hostile = `<img src=x onerror='document.title=1'>`

// save writes the frames at a scenario's point that keep accepts, or all of them.
func save(t testing.TB, s scenario.Scenario, point int, name string, keep func(*decode.Packet) bool) string {
	t.Helper()
	source, decoder := s.Source(point), decode.NewDecoder(decode.Options{})
	defer source.Close()
	var file bytes.Buffer
	w, err := capture.NewWriter(&file, capture.Section{})
	must(t, err)
	must(t, w.AddInterface(source.Inputs()[0].Interfaces[0]))
	var p decode.Packet
	for r, end := source.Next(); end == nil; r, end = source.Next() {
		if decoder.Decode(r, &p); keep == nil || keep(&p) {
			must(t, w.WritePacket(r, ""))
		}
	}
	path := filepath.Join(t.TempDir(), name+".pcapng")
	must(t, os.WriteFile(path, file.Bytes(), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster is the benchmark's 1,000 connections between 16 hosts and 16 others, with as many losses in a tenth of the frames.
func cluster(t testing.TB) []string {
	s := scenario.Scenario{
		Seed: 1, Speed: 400 * scenario.Gbps, Isolated: true, Hops: scenario.Path(2), Points: []scenario.Point{{Name: "leaf", Snap: 128}},
		Flows: []scenario.Flow{{
			Connections: 1000, Near: scenario.Hosts(16), Far: scenario.Hosts(16), MTU: 4096,
			Work: scenario.Work{Ops: []scenario.Op{scenario.Write, scenario.Write, scenario.Send, scenario.Read}, Size: 64 << 10, Messages: 30},
		}},
	}
	s.Hops[0].Forward.Faults = []scenario.Fault{
		{Do: scenario.Drop, Kinds: scenario.Data, OneIn: 1000}, {Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 200},
	}
	s.Hops[1].Forward.Pause = scenario.Pause{From: time.Millisecond, For: 60 * time.Microsecond, Every: time.Millisecond, Repeats: 20}
	return []string{"analyze", save(t, s, 0, "leaf", nil)}
}

// leafSpine has two spines between two leaves. The second, whose name is hostile, drops packets on their way down.
func leafSpine(t testing.TB) []string {
	s := scenario.Scenario{
		Seed: 1, Isolated: true, Hops: scenario.Path(4),
		Points: []scenario.Point{{Name: "leaf1", Snap: 128}, {Name: "spine", Snap: 128, Offset: time.Second}, {Name: "leaf2", Snap: 128, Offset: -time.Minute}},
		Flows: []scenario.Flow{{
			Connections: 8, Near: []int{11, 12}, Far: []int{21, 22}, MTU: 4096,
			Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 64 << 10, Messages: 20},
		}},
	}
	source := s.Source(0)
	defer source.Close()
	record, err := source.Next()
	must(t, err)
	var first decode.Packet
	decode.NewDecoder(decode.Options{}).Decode(record, &first)
	s.Hops[2].Forward.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Data, SrcPort: first.SrcPort, OneIn: 50}}
	viaSecond := func(p *decode.Packet) bool { return p.Src == first.Src || p.Dst == first.Src }
	return []string{
		"compare", save(t, s, 0, "leaf1", nil), save(t, s, 1, "spine1", func(p *decode.Packet) bool { return !viaSecond(p) }),
		"<i>spine2=" + save(t, s, 1, hostile, viaSecond), save(t, s, 2, "leaf2", nil),
	}
}

// sickHost is the last of the fleet, whose column would lie farthest from view.
const sickHost = 48

// fleet has each host write to its next three, and collects their reports.
func (r rig) fleet(t testing.TB) []string {
	var streams []fabric.Stream
	for from := 1; from <= sickHost; from++ {
		for step := range 3 {
			s := fabric.Stream{From: from, To: (from+step)%sickHost + 1}
			if s.To == sickHost {
				s.Out = fabric.Drop(30)
			}
			streams = append(streams, s)
		}
	}
	dir := t.TempDir()
	must(t, fabric.Run(1, streams).Save(dir))
	reports := filepath.Join(dir, "reports")
	r.run(t, "collect", filepath.Join(dir, "{host}-{device}.pcapng"), "-o", reports)
	first := filepath.Join(reports, fabric.Name(1)+"-"+fabric.Device+".json")
	text, err := os.ReadFile(first)
	must(t, err)
	must(t, os.WriteFile(first, bytes.ReplaceAll(text, []byte(`"`+fabric.Name(1)+`"`), []byte(`"`+hostile+`"`)), 0o600))
	return []string{"fleet", reports}
}
