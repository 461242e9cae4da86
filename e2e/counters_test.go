//go:build lab

package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/e2e/lab"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// TestCounters holds snapshots against the guests' own rdma and ethtool, and their deltas against the switch's ledger.
func TestCounters(t *testing.T) {
	l := lab.Start(t)
	guests := []*lab.Guest{l.A, l.B}
	for _, g := range guests {
		counterDumps(t, l, g, "before")
	}
	l.B.Run("roce-pcap counters snapshot --interval 500ms >/share/moves.txt 2>/tmp/watching & watcher=$!")
	l.B.Run("for i in $(seq 300); do grep -q watching /tmp/watching && break; sleep 0.1; done")
	l.SetPolicy(lab.DropNumbers("a", 20, 200, 420))
	l.Perftest("ib_write_bw -n 30")
	ledger := l.Ledger()
	l.B.Run("for i in $(seq 100); do grep -q out_of_seq_request /share/moves.txt && break; sleep 0.1; done; kill $watcher; wait $watcher")
	if moves := l.B.Run("cat /share/moves.txt"); !strings.Contains(moves, "gaps in arriving requests") {
		t.Errorf("--interval printed:\n%s", moves)
	}
	for _, g := range guests {
		counterDumps(t, l, g, "after")
	}

	for _, forms := range [][2]string{{"json", "json"}, {"txt", "txt"}, {"txt", "json"}} {
		out := l.A.Run(fmt.Sprintf("cd /share && roce-pcap counters diff --format json -o report.json a=a.before.%s,a.after.%s b=b.before.%[1]s,b.after.%[2]s", forms[0], forms[1]))
		var report struct {
			Findings []finding.Finding
			Counters []counters.Row
		}
		counterJSON(t, l.Path("report.json"), &report)
		got := map[string]int{}
		for _, row := range report.Counters {
			if row.Name == "sent_pkts" || row.Name == "rcvd_pkts" || row.Name == "out_of_seq_request" {
				got[row.Point+" "+row.Name] += int(row.Delta.Value)
			}
		}
		want := map[string]int{
			"a sent_pkts": ledger.Sent["a"], "a rcvd_pkts": ledger.Sent["b"], "a out_of_seq_request": 0,
			"b sent_pkts": ledger.Sent["b"], "b rcvd_pkts": ledger.Sent["a"] - 3, "b out_of_seq_request": 3,
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%v against the ledger:\n%s%s", forms, diff, out)
		}
		if len(report.Findings) != 1 || report.Findings[0].ID != "packet-loss" {
			t.Errorf("%v: findings %+v", forms, report.Findings)
		}
	}
}

// counterDumps saves a snapshot, taken without privilege, and the rdma tool's text, and wants them to agree.
func counterDumps(t *testing.T, l *lab.Lab, g *lab.Guest, when string) {
	name := g.Name + "." + when
	g.Run("su nobody -c '/share/roce-pcap counters snapshot' >/share/" + name + ".json")
	words := strings.Fields(g.Run("rdma statistic show | tee /share/" + name + ".txt"))
	want := map[string]uint64{}
	for pair := range slices.Chunk(words[2:], 2) {
		want[pair[0]], _ = strconv.ParseUint(pair[1], 10, 64)
	}
	var snapshot counters.Snapshot
	counterJSON(t, l.Path(name+".json"), &snapshot)
	bySource := map[string]map[string]uint64{}
	for _, set := range snapshot.Sets {
		bySource[set.Source] = set.Values
	}
	for _, source := range []string{counters.SourceHWCounters, counters.SourceNetlink} {
		if diff := cmp.Diff(want, bySource[source]); diff != "" {
			t.Errorf("%s: %s against rdma statistic show:\n%s", name, source, diff)
		}
	}
	if listed := strings.Count(g.Run("ethtool -S eth0"), ": "); listed == 0 || len(bySource[counters.SourceEthtool]) != listed {
		t.Errorf("%s: ethtool lists %d counters, and the snapshot has %v", name, listed, bySource[counters.SourceEthtool])
	}
	port := snapshot.Ports[0]
	if snapshot.Host != g.Name || port.Netdev != "eth0" || port.Driver != "rxe" || !strings.Contains(fmt.Sprint(port.Addresses), g.Address) {
		t.Errorf("%s: host %s, port %+v", name, snapshot.Host, port)
	}
	if want := []string{"rxe0/1 counters: the driver has none"}; !slices.Equal(snapshot.Skipped, want) {
		t.Errorf("%s: skipped %q", name, snapshot.Skipped)
	}
}

func counterJSON(t *testing.T, path string, into any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}
