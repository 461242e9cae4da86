package reconcile_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

func address(host byte) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, host}) }

// fabric has host 1 sending 1,000 packets to host 2, and host 3 sending 1,005 to host 4.
func fabric() *analyze.Result {
	r := &analyze.Result{Totals: analyze.Totals{Hosts: 4}}
	for _, f := range []struct {
		from, to byte
		frames   uint64
	}{{1, 2, 1000}, {2, 1, 100}, {3, 4, 1005}, {4, 3, 100}} {
		r.Flows = append(r.Flows, analyze.Flow{Route: analyze.Route{Src: address(f.from), Dst: address(f.to)}, Frames: f.frames, Reliable: true, ReturnFrames: 1})
	}
	return r
}

// snapshot has a device for each pair of packet counts, sent then received. If host is not 0, the first has its address.
func snapshot(second int64, host byte, packets ...uint64) *counters.Snapshot {
	s := &counters.Snapshot{Format: counters.SnapshotFormat, Version: 1, Time: time.Unix(second, 0)}
	for i := 0; i < len(packets); i += 2 {
		device := fmt.Sprint("rxe", i/2)
		s.Sets = append(s.Sets, counters.Set{Device: device, Port: 1, Values: map[string]uint64{"sent_pkts": packets[i], "rcvd_pkts": packets[i+1]}})
		if host != 0 {
			s.Ports = append(s.Ports, counters.Port{Device: device, Port: 1, Addresses: []netip.Addr{address(host + 10*byte(i))}})
		}
	}
	return s
}

func TestFindingTheCountedHost(t *testing.T) {
	for _, c := range []struct {
		name       string
		inSnapshot byte
		byFlag     byte
		packets    []uint64
		want, note string
	}{
		{name: "exact fit", packets: []uint64{1000, 100}, want: "[192.0.2.1] 1,000 agrees"},
		{name: "two fit", packets: []uint64{5000, 500}, want: "[] - cannot-be-seen", note: "--counted-host"},
		{name: "the flag decides", byFlag: 3, packets: []uint64{5000, 500}, want: "[192.0.2.3] 1,005 capture-saw-less"},
		{name: "the snapshot decides", inSnapshot: 3, packets: []uint64{5000, 500}, want: "[192.0.2.3] 1,005 capture-saw-less"},
		{name: "the snapshot is of the receiver", inSnapshot: 2, packets: []uint64{5, 1000}, want: "[192.0.2.2] 100 disagrees"},
		{name: "the snapshot is of a stranger", inSnapshot: 9, packets: []uint64{1000, 100}, want: "[] - cannot-be-seen", note: "no address"},
		{name: "one NIC of three", packets: []uint64{0, 0, 1000, 100, 70, 7}, want: "[192.0.2.1] - cannot-be-seen 1,000 agrees - cannot-be-seen"},
		{name: "one NIC of two, by address", inSnapshot: 1, packets: []uint64{1000, 100, 1005, 100}, want: "[192.0.2.1] 1,000 agrees - cannot-be-seen"},
	} {
		before, after := snapshot(0, c.inSnapshot, make([]uint64, len(c.packets))...), snapshot(9, c.inSnapshot, c.packets...)
		parties, err := counters.Diff("", []counters.Dump{before.Dump()}, []counters.Dump{after.Dump()})
		if err != nil {
			t.Fatal(err)
		}
		given := reconcile.Given{Party: parties[0]}
		if c.byFlag != 0 {
			given.Addresses = []netip.Addr{address(c.byFlag)}
		}
		party := reconcile.All([]reconcile.Given{given}, []reconcile.Point{{Result: fabric()}})[0]
		got := fmt.Sprint(party.Addresses)
		for _, row := range party.Rows {
			if row.Name == "sent_pkts" {
				got += " " + row.Observed.Text(human.Number) + " " + string(row.Verdict)
			}
		}
		if notes := strings.Join(party.Notes, ""); got != c.want || !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
			t.Errorf("%s: got %q with notes %q, want %q", c.name, got, notes, c.want)
		}
	}
}

func TestStoredSnapshots(t *testing.T) {
	file := func(name, attachment string, s *counters.Snapshot) capture.Input {
		data, err := s.JSON()
		if err != nil {
			t.Fatal(err)
		}
		return capture.Input{Name: name, Attachments: map[string][]byte{attachment: data}, Interfaces: []capture.Interface{{Addresses: []netip.Addr{address(3)}}}}
	}
	result := fabric()
	result.Capture.Inputs = []capture.Input{
		file("2", counters.AttachmentBefore, snapshot(2, 0, 20, 2)), file("4", counters.AttachmentAfter, snapshot(4, 0, 5010, 501)),
		file("1", counters.AttachmentBefore, snapshot(1, 0, 10, 1)), file("3", counters.AttachmentAfter, snapshot(3, 0, 30, 3)),
	}
	party, err := reconcile.Stored(result.Capture.Inputs)
	if err != nil {
		t.Fatal(err)
	}
	reconcile.All([]reconcile.Given{{Party: party}}, []reconcile.Point{{Result: result}})
	sent := party.Rows[1]
	if got := fmt.Sprint(party.Files, party.Addresses, sent.Delta.Value, sent.Observed.Value); got != "[1 4] [192.0.2.3] 5000 1005" {
		t.Errorf("got %s", got)
	}

	if party, err := reconcile.Stored([]capture.Input{{Name: "plain"}}); party != nil || err != nil {
		t.Errorf("no snapshots: got %v, %v", party, err)
	}
	damaged := []capture.Input{{Name: "x", Attachments: map[string][]byte{counters.AttachmentAfter: []byte("{")}}}
	for want, inputs := range map[string][]capture.Input{"those from after": result.Capture.Inputs[:1], "those from before": result.Capture.Inputs[1:2], "x: damaged": damaged} {
		if _, err := reconcile.Stored(inputs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
