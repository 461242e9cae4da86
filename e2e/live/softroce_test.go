//go:build lab

package live

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/roce-pcap/roce-pcap/e2e/lab"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// comparison is the part of compare's report that the switch and the kernels can vouch for.
type comparison struct {
	Findings []struct{ ID, Severity string }
	Hops     []struct {
		Forward, Reverse struct {
			Matched, Lost int
			Missed        int `json:"capture_missed"`
		}
	}
	Counters []struct {
		Point, Name     string
		Delta, Observed *int
	}
}

func TestSoftRoCE(t *testing.T) {
	l := lab.Start(t)
	wantMatch(t, l.A.Run("roce-pcap devices"), `rxe0 +eth0 +rxe +active .* v2 +yes, with tpacket`)

	// With no parent, rxe0 passes for a card. The real libibverbs then takes the sniffer through its device, clock
	// query, protection domain, memory region and completion queue, as far as the raw queue pair that rxe lacks.
	l.A.Run("port=/tmp/sys/class/infiniband/rxe0/ports/1; mkdir -p $port; echo Ethernet >$port/link_layer")
	wantMatch(t, l.A.Run("roce-pcap devices --sysfs /tmp/sys"), "rxe0 .* yes, with verbs")
	sniff := "roce-pcap capture --sysfs /tmp/sys -i rxe0 -B 1MiB -w /dev/null -d 1 || true"
	wantMatch(t, l.A.Run(sniff+"; rdma resource"), `cannot sniff \(ibv_create_qp: operation not supported\); mirror`, "mr 0 ctx 0")
	asNobody := "chmod 666 /dev/infiniband/uverbs0; (ulimit -l %d; su nobody -c '/share/%s')"
	wantMatch(t, l.A.Run(fmt.Sprintf(asNobody, 64, sniff)), `locked memory than the limit of 65.5 kB \(ibv_reg_mr`)
	wantMatch(t, l.A.Run(fmt.Sprintf(asNobody, 8192, sniff)), `lacks CAP_NET_RAW \(ibv_create_qp|cannot sniff \(ibv_create_qp`)

	guests := []*lab.Guest{l.A, l.B}
	for _, g := range guests {
		g.Run(fmt.Sprintf("roce-pcap capture -i rxe0 -w /share/%s.pcapng >/tmp/capture 2>&1 & capture=$!", g.Name))
		g.Run("until grep -q 'capturing on' /tmp/capture; do kill -0 $capture && sleep 0.2 || break; done")
	}
	l.B.Run("roce-pcap watch -i rxe0 --trigger packet-loss -w /share/drop.pcapng >/share/lines 2>/tmp/watch & watch=$!")
	l.B.Run("until grep -q watching /tmp/watch; do kill -0 $watch && sleep 0.2 || break; done")
	l.SetPolicy(lab.DropNumbers("a", 20, 200, 450))
	l.Perftest("ib_write_bw -m 1024 -s 16384 -t 2 -n 40")
	ledger := l.Ledger()
	passed := map[string]int{"a": ledger.Sent["a"] + ledger.Sent["b"], "b": ledger.Sent["a"] + ledger.Sent["b"] - len(ledger.Dropped)}
	for _, g := range guests {
		wantMatch(t, g.Run("kill $capture; wait $capture && cat /tmp/capture"),
			"100% of the "+human.Number(passed[g.Name])+" RDMA packets that rxe0 counted", "kernel 0, interface 0", "stored from before and after")
	}

	wantMatch(t, l.B.Run("wait $watch && roce-pcap analyze /share/drop.pcapng"), `\[\w+\] packet-loss`)
	if alarms := l.B.Run(`grep '"type":"finding"' /share/lines | grep -v -e packet-loss -e not-ect -e retransmit-timeout -e '"severity":"info"'; true`); alarms != "" {
		t.Errorf("watch raised false alarms:\n%s", alarms)
	}

	l.A.Run("cd /share && roce-pcap compare --format json -o report.json a.pcapng b.pcapng")
	data, err := os.ReadFile(l.Path("report.json"))
	if err != nil {
		t.Fatal(err)
	}
	var got comparison
	if err := json.Unmarshal(data, &got); err != nil {
		t.Fatal(err)
	}
	forward, reverse := got.Hops[0].Forward, got.Hops[0].Reverse
	if len(ledger.Dropped) != 3 || forward.Lost != 3 || forward.Matched != ledger.Sent["a"]-3 || reverse.Matched != ledger.Sent["b"] ||
		reverse.Lost+reverse.Missed+forward.Missed != 0 {
		t.Errorf("the switch's ledger is %+v, and compare says %+v", ledger, got.Hops)
	}
	got.wantAgreeingCounters(t)
	for _, f := range got.Findings {
		// perftest sets no ECT, and a busy machine can stall a guest until its timer fires.
		if f.Severity != "info" && f.ID != "packet-loss" && f.ID != "not-ect" && f.ID != "retransmit-timeout" {
			t.Errorf("a %s of %s", f.Severity, f.ID)
		}
	}
}

func (c comparison) wantAgreeingCounters(t *testing.T) {
	t.Helper()
	moved := 0
	for _, row := range c.Counters {
		if row.Name != "sent_pkts" && row.Name != "rcvd_pkts" && row.Name != "out_of_seq_request" {
			continue
		}
		if row.Delta == nil || row.Observed == nil || *row.Delta != *row.Observed {
			text, _ := json.Marshal(row)
			t.Errorf("the kernel and the packets disagree: %s", text)
		} else if *row.Delta > 0 {
			moved++
		}
	}
	if moved != 5 { // packets both ways on both guests, and gaps at the receiver
		t.Errorf("%d counters moved and agreed, want 5", moved)
	}
}

func wantMatch(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("no match for %q in:\n%s", pattern, output)
		}
	}
}
