package counters_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

func tryDiff(t *testing.T, name, before, after string) ([]*counters.Party, error) {
	t.Helper()
	first, err := formats.ParseDumps("before", []byte(before))
	if err != nil {
		t.Fatal(err)
	}
	second, err := formats.ParseDumps("after", []byte(after))
	if err != nil {
		t.Fatal(err)
	}
	return counters.Diff(name, first, second)
}

func diff(t *testing.T, name, before, after string) *counters.Party {
	t.Helper()
	parties, err := tryDiff(t, name, before, after)
	if err != nil {
		t.Fatal(err)
	}
	return parties[0]
}

func TestDeltas(t *testing.T) {
	for _, c := range []struct{ counter, before, after, want string }{
		{"link mlx5_0/1 out_of_sequence ", "5", "23", "counted 18"},
		{"link mlx5_0/1 np_cnp_sent ", "9007199254740992", "9007199254740993", "counted 1"},
		{"link mlx5_0/1 out_of_sequence ", "4294967290", "4", "wrapped 10"},
		{"link mlx5_0/1 vport_out_of_sequence ", "3221225472", "1073741823", "wrapped 2,147,483,647"},
		{"link mlx5_0/1 out_of_sequence ", "3221225471", "4", "reset -"},
		{"link mlx5_0/1 out_of_sequence ", "4294967290", "1073741824", "reset -"},
		{"link mlx5_0/1 out_of_sequence ", "4294967296", "4", "reset -"},
		{"link mlx5_0/1 np_cnp_sent ", "4294967290", "4", "reset -"},
		{"link rxe0/1 duplicate_request ", "4294967290", "4", "reset -"},
		{"link mlx5_0/1 np_cnp_sent ", "-6", "4", "wrapped 10"},
		{"link mlx5_0/1 np_cnp_sent ", "2147483647", "-2147483648", "counted 1"},
		{"link ionic_0/1 tx_rdma_cnp_pkts ", "4", "18446744073709551615", "unreadable -"},
		{"link bnxt_re0/1 active_qps ", "9", "4", "gauge -"},
		{"outbound_pci_stalled_rd: ", "9", "4", "gauge -"},
		{"outbound_pci_stalled_rd_events: ", "4", "9", "counted 5"},
		{"hw_counters/lifespan:", "10", "12", "gauge -"},
		{"counters/symbol_error:", "65535", "65535", "saturated -"},
		{"rx-roce-stats\n roce-bytes ", "1.5 MB", "2.5 MB", "rounded -"},
		{"rx-roce-stats\n pg-max-usage ", "144 Bytes", "0 Bytes", "gauge -"},
	} {
		row := diff(t, "", c.counter+c.before, c.counter+c.after).Rows[0]
		if got := string(row.State) + " " + row.Delta.Text(human.Number); got != c.want {
			t.Errorf("%s%s to %s: got %s, want %s", c.counter, c.before, c.after, got, c.want)
		}
	}
}

func TestAClearBetweenDumpsIsAResetEvenIfTheValueRose(t *testing.T) {
	const table = "Port TxQ Drop/pkts\nEthernet0 UC3 "
	const cleared = "Last cached time was 2026-03-02T08:00:00\n"
	if row := diff(t, "", table+"4", cleared+table+"9").Rows[0]; row.State != counters.Reset {
		t.Errorf("cleared in between: %+v", row)
	}
	if row := diff(t, "", cleared+table+"4", cleared+table+"9").Rows[0]; row.Delta.Value != 5 {
		t.Errorf("cleared before both: %+v", row)
	}
}

func TestRatesAndUnits(t *testing.T) {
	row := diff(t, "", "1790000000\ncounters/port_xmit_data:100", "1790000004\ncounters/port_xmit_data:300").Rows[0]
	if row.Delta.Value != 200 || row.Bytes.Value != 800 || row.Interval.Value != 4e9 || row.PerSecond.Value != 50 {
		t.Errorf("%+v", row)
	}
	if row := diff(t, "", "a_b: 1", "1790000004\na_b: 3").Rows[0]; row.PerSecond.Known {
		t.Errorf("a rate from one time: %+v", row)
	}
}

func TestPairing(t *testing.T) {
	for _, c := range []struct{ name, before, after, want string }{
		{"two formats", "/sys/class/infiniband/mlx5_0/ports/1/hw_counters/a_b:1", `[{"ifname":"mlx5_0","port":1,"a_b":4}]`, "mlx5_0 a_b +3"},
		{"one names no device", "a_b: 1", "link mlx5_0/1 a_b 4", "mlx5_0 a_b +3"},
		{"absent is not zero", "a_a: 1\na_b: 1", "a_b: 4\na_c: 9", "a_a 1 -> -; a_b +3; a_c - -> 9"},
		{"devices in another order", "link x/1 a_b 1\nlink y/1 a_b 10", "link y/1 a_b 12\nlink x/1 a_b 4", "x a_b +3; y a_b +2"},
		{"a choice of devices", "a_b: 1", "link x/1 a_b 4\nlink y/1 a_b 5", "no counter in common"},
		{"another device", "link x/1 a_b 1", "link y/1 a_b 4", "no counter in common"},
		{"a host in one file only", "n1: a_b: 1\nn2: a_b: 1", "n2: a_b: 4", "n2 a_b +3"},
		{"other hosts", "n1: a_b: 1\nn2: a_b: 1", "n3: a_b: 4", "no host in common"},
		{"snapshots of two hosts", snapshotOf("n1"), snapshotOf("n2"), "take both on one host"},
	} {
		parties, err := tryDiff(t, "", c.before, c.after)
		var rows []string
		for _, party := range parties {
			for _, row := range party.Rows {
				rows = append(rows, row.Evidence())
			}
		}
		if got := strings.Join(rows, "; "); got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func snapshotOf(host string) string {
	return fmt.Sprintf(`{"format":"roce-pcap-counters","version":1,"host":%q,"sets":[{"device":"x","values":{"a":1}}]}`, host)
}

func TestMeanings(t *testing.T) {
	for text, want := range map[string]counters.Event{
		"link mlx5_0/1 packet_seq_err 1":             counters.NAKReceived,
		"link bnxt_re0/1 np_cnp_pkts 1":              counters.CNPSent,
		"link ionic_0/1 resp_rx_outouf_seq 1":        counters.OutOfSequence,
		"link irdma0/1 RNR sent 1":                   counters.RNRSent,
		"link hns_0/1 rx_cnp_pkt 1":                  counters.CNPHandled,
		"link rxe0/1 completer_retry_err 1":          counters.RetryRound,
		"link bnxt_re0/1 rx_out_of_buffer 1":         counters.RNRSent,
		"rx_out_of_buffer: 1\nrnr_naks_rcvd: 1":      counters.RNRSent,
		"NIC statistics:\n rx_out_of_buffer: 1":      counters.OtherDrop,
		"NIC statistics:\n rx3_ecn_mark: 1":          "",
		"NIC statistics:\n tx_pkts: 1":               "",
		"Port Tx PFC3\nEthernet0 1":                  counters.PFCSent,
		"tx-cnp-stats\n unicast-no-buffer-discard 1": counters.CNPDrop,
	} {
		if got := diff(t, "", text, text).Rows[0].Event; got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// risen returns a party whose counters went from 0 to the values marked with "+" in text.
func risen(t *testing.T, name, text string) *counters.Party {
	t.Helper()
	words := strings.Split(text, "+")
	for i := 1; i < len(words); i++ {
		words[i] = "0" + strings.TrimLeft(words[i], "0123456789")
	}
	return diff(t, name, strings.Join(words, ""), strings.ReplaceAll(text, "+", ""))
}

func TestSumCountsEachEventOnce(t *testing.T) {
	for _, c := range []struct {
		text  string
		event counters.Event
		want  uint64
	}{
		{"link x/1 np_cnp_sent +5 cc_tx_cnp_pkts +5", counters.CNPSent, 5},
		{"link x/1 np_cnp_sent +5\nlink x/1 cntn 1 np_cnp_sent +3\nlink x/1 cntn 2 np_cnp_sent +2", counters.CNPSent, 5},
		{"link x/1 cntn 1 np_cnp_sent +3\nlink x/1 cntn 2 np_cnp_sent +2", counters.CNPSent, 5},
		{"x/hw_counters/sent_pkts:+5\nx/ports/1/hw_counters/sent_pkts:+5", counters.PacketsSent, 5},
		{"link x/1 np_cnp_sent +5\nlink x/2 np_cnp_sent +1\nlink y/1 np_cnp_sent +1", counters.CNPSent, 7},
		{"link x/1 ip4OutPkts +5 ip6OutPkts +1", counters.PacketsSent, 6},
		{"rx_pfc_frames: +6\nrx_pfc_ena_frames_pri3: +5\nrx_pfc_ena_frames_pri4: +1", counters.PFCReceived, 6},
	} {
		if got := counters.Sum(risen(t, "", c.text).Rows, c.event).Count; got != c.want {
			t.Errorf("%q: got %d, want %d", c.text, got, c.want)
		}
	}
}

func TestMerge(t *testing.T) {
	const rdma = "link mlx5_0/1 a_b +1"
	var got []string
	for _, party := range counters.Merge([]*counters.Party{
		risen(t, "a", rdma), risen(t, "b", rdma), risen(t, "a", rdma), risen(t, "a", "c_d: +2"), risen(t, "a", "c_d: +3"),
	}) {
		for _, row := range party.Rows {
			got = append(got, row.Evidence())
		}
	}
	if want := "a mlx5_0 a_b +1; a c_d +2; a #2 c_d +3; b mlx5_0 a_b +1"; strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}

func TestPausesFindTheOtherEndOnlyWhereOneFits(t *testing.T) {
	host := risen(t, "a", "rx_prio3_pause: +1000\nrx_pfc_frames: +1000")
	for ports, want := range map[string]string{
		"Ethernet0 +1010\nEthernet4 +500":  "leaf Ethernet0",
		"Ethernet0 +1010\nEthernet4 +1000": "",
		"Ethernet0 +1200":                  "",
	} {
		found := 0
		for _, p := range counters.Pauses([]*counters.Party{host, risen(t, "leaf", "Port Tx PFC3\n"+ports)}) {
			if p.Point == "a" {
				if found++; p.Peer != want || p.Sent {
					t.Errorf("%q: got %+v", ports, p)
				}
			}
		}
		if found != 1 {
			t.Errorf("%q: %d rows for the host", ports, found)
		}
	}
}
