package formats_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/formats"
)

// sample returns a file of testdata/counters. The layouts there are the tools' own, and the values invented.
func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../testdata/counters", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func parse(t *testing.T, text string) []counters.Dump {
	t.Helper()
	dumps, err := formats.ParseDumps("file", []byte(text))
	if err != nil {
		t.Fatalf("%v, in\n%s", err, text)
	}
	return dumps
}

// listing writes readings as "place name=value", with "~" before a rounded value and "?" for an unreadable one.
func listing(d counters.Dump) []string {
	var lines []string
	for _, r := range d.Readings {
		value := fmt.Sprint(r.Value)
		switch r.Quality {
		case counters.Rounded:
			value = "~" + value
		case counters.Unreadable:
			value = "?"
		}
		lines = append(lines, strings.TrimSpace(r.Place()+" "+r.Label()+"="+value))
	}
	return lines
}

const (
	rdmaListing = "mlx5_0 rx_write_requests=7340032; mlx5_0 out_of_buffer=11; mlx5_0 out_of_sequence=1207; mlx5_0 duplicate_request=35; " +
		"mlx5_0 packet_seq_err=902; mlx5_0 local_ack_timeout_err=14; mlx5_0 rp_cnp_ignored=0; mlx5_0 rp_cnp_handled=655360; " +
		"mlx5_0 np_ecn_marked_roce_packets=9007199254740993; mlx5_0 np_cnp_sent=131072; irdma0 ip4InPkts=81920; irdma0 ip4OutPkts=40960; " +
		"irdma0 cnpHandled=77; irdma0 Nak Sequence Error=5; irdma0 Rcvd Out of order packets=6; irdma0 RxECNMrkd=310"
	gnmicListing = "Ethernet8 queue 3 /qos/interfaces/interface/output/queues/queue/state/dropped-pkts=64"
)

// samples gives all that each file holds.
var samples = map[string]string{
	"ethtool.txt": "rx_packets=51234; tx_packets=60417; rx_vport_rdma_unicast_packets=88120345; tx_vport_rdma_unicast_packets=9120776; " +
		"rx_crc_errors_phy=3; rx_prio3_discards=21; rx_prio3_pause=4096; rx_prio3_pause_duration=73015; tx_prio3_pause=12; " +
		"outbound_pci_stalled_rd=7; [2]: rx_ucast_packets=1500; rx_priority_3_xoff.nic=44",
	"rdma-line.txt":  rdmaListing,
	"rdma-lines.txt": rdmaListing,
	"rdma.json":      rdmaListing,
	"rdma-qp.txt": "mlx5_2 cntn 8 rx_write_requests=2500; mlx5_2 cntn 8 out_of_sequence=4; mlx5_2 cntn 9 rx_write_requests=61; " +
		"mlx5_2 cntn 9 out_of_sequence=0",
	"sysfs.txt": "bnxt_re0 active_qps=19; bnxt_re0 port_xmit_data=250000; bnxt_re0 lifespan=10; bnxt_re0 rx_out_of_buffer=8; " +
		"bnxt_re0/2 seq_err_naks_rcvd=1630; ens4 statistics rx_bytes=640000",
	"list.txt": "port 2 np_cnp_sent=5120; port 2 out_of_sequence=73; port 2 packet_seq_err=1900",
	"sonic-pfc.txt": each("Ethernet16 rx ", "PFC0=0; PFC1=0; PFC2=0; PFC3=2715004; PFC4=31; PFC5=0; PFC6=0; PFC7=?") + "; " +
		each("Ethernet16 tx ", "PFC0=0; PFC1=0; PFC2=0; PFC3=6402; PFC4=0; PFC5=0; PFC6=0; PFC7=?"),
	"sonic-queue.txt": each("Ethernet16 UC3 ", "Counter/pkts=730115; Counter/bytes=2990551040; Drop/pkts=58; Drop/bytes=237568") + "; " +
		each("Ethernet16 MC11 ", "Counter/pkts=?; Counter/bytes=?; Drop/pkts=?; Drop/bytes=?"),
	"sonic-ports.txt": each("Ethernet16 ", "RX_OK=81377; RX_BPS=~524544; RX_UTIL=~0; RX_ERR=2; RX_DRP=90; TX_OK=77001; TX_DRP=58"),
	"sonic-watchdog.txt": each("Ethernet24 queue 3 ", "STORM STATUS=1; STORM DETECTED=6; STORM RESTORED=5; TX OK=815; TX DROP=442; RX OK=73; "+
		"RX DROP=909; TX LAST OK=12; TX LAST DROP=64; RX LAST OK=9; RX LAST DROP=27"),
	"nvue.txt": "rx-stats/rx-pfc-stats/pause-packets=418; " + each("rx-stats/rx-roce-stats/", "buffer-usage=960; no-buffer-discard=23; roce-bytes=~1536") +
		"; tx-stats/tx-ecn-stats/ecn-marked-packets=77120; tx-stats/tx-pfc-stats/pause-packets=9",
	"nxos.txt":         "Ethernet1/5 RxPPP=52011; Ethernet1/5 TxPPP=740; Ethernet1/6 RxPPP=0; Ethernet1/6 TxPPP=3",
	"gnmic-event.json": gnmicListing,
	"gnmic.json":       gnmicListing,
	"snapshot-v1.json": "mlx5_0 port_xmit_data=1000; mlx5_0 out_of_sequence=41; mlx5_0 cc_rx_ce_pkts=?; mlx5_0 cntn 4 out_of_sequence=2; ens1 rx_prio3_pause=12",
}

func each(prefix, list string) string { return prefix + strings.ReplaceAll(list, "; ", "; "+prefix) }

func wantListing(t *testing.T, d counters.Dump, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(want, "; "), listing(d), sorted); diff != "" {
		t.Error(diff)
	}
}

func TestVersion1SnapshotStaysReadable(t *testing.T) {
	d := parse(t, sample(t, "snapshot-v1.json"))[0]
	wantListing(t, d, samples["snapshot-v1.json"])
	got := fmt.Sprint(d.Host, " ", d.Recorded, " ", d.Readings[0].Time.Format(time.RFC3339Nano), " ", d.Ports)
	if want := "gpu07 true 2026-03-02T08:15:00.25Z [{mlx5_0 1 ens1 mlx5_core 28.1.1000 400000000000 [192.0.2.7]}]"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestWaysOfTyping(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"device from the command": {"$ sudo ethtool -S ens1 | grep prio\n  rx_prio3_pause: 4\n", "ens1 rx_prio3_pause=4"},
		"two commands on a line": {"$ ethtool -S ens1; ethtool -S ens2\nNIC statistics:\n a_b: 1\nNIC statistics:\n a_b: 2\n",
			"ens1 a_b=1; ens2 a_b=2"},
		"loop with labels":      {"== ens1 ==\nNIC statistics:\n a_b: 1\nens2:\nNIC statistics:\n a_b: 2\n", "ens1 a_b=1; ens2 a_b=2"},
		"loop with none":        {"$ for i in ens1 ens2; do ethtool -S $i; done\nNIC statistics:\n a_b: 1\nNIC statistics:\n a_b: 2\n", "a_b=1; #2 a_b=2"},
		"names that repeat":     {"$ ethtool -S eth0\nNIC statistics:\n Tx Queue#: 0\n  pkts tx: 5\n Tx Queue#: 1\n  pkts tx: 6\n", "eth0 Tx Queue#=0; eth0 pkts tx=5; eth0 #2 Tx Queue#=1; eth0 #2 pkts tx=6"},
		"command run twice":     {"$ ethtool -S eth0\nNIC statistics:\n a_b: 1\n$ ethtool -S eth0\nNIC statistics:\n a_b: 2\n", "eth0 a_b=2"},
		"ethtool after rdma":    {"link rxe0/1 sent_pkts 4 \nNIC statistics:\n     a_b: 1\n", "rxe0 sent_pkts=4; a_b=1"},
		"list after a table":    {"Port Mode Oper RxPPP TxPPP\nEthernet1/1 On On 1 2\neth0 rx_drops: 4\n", "Ethernet1/1 RxPPP=1; Ethernet1/1 TxPPP=2; eth0 rx_drops=4"},
		"prose after rdma":      {"link rxe0/1 sent_pkts 4 \nthat was run 2\nrun 3\n", "rxe0 sent_pkts=4"},
		"date after rdma":       {"link mlx5_0/1 rx_write_requests 1 out_of_sequence 4\n1790000000\n", "mlx5_0 rx_write_requests=1; mlx5_0 out_of_sequence=4"},
		"rdma -o":               {"link rxe0/1 \\    sent_pkts 4 \\    rcvd_pkts 5\n", "rxe0 sent_pkts=4; rxe0 rcvd_pkts=5"},
		"rdma through grep":     {"    out_of_sequence 4\n    packet_seq_err 5\n", "out_of_sequence=4; packet_seq_err=5"},
		"one link through grep": {"$ rdma statistic show link mlx5_1/2 | grep seq\n    out_of_sequence 4\n", "mlx5_1/2 out_of_sequence=4"},
		"rdma link beside it":   {"link mlx5_0/1 lid 4 state ACTIVE netdev ens1\nlink mlx5_0/1 a_b 1\n", "mlx5_0 a_b=1"},
		"old rdma's sign":       {"link mlx5_0/1 a_b -2 \n", "mlx5_0 a_b=4294967294"},
		"rdma -j qp":            {`[{"ifindex":1,"ifname":"mlx5_0","port":1,"cntn":4,"pid":9,"comm":"7","a_b":3,"lqpn":[1]}]`, "mlx5_0 cntn 4 a_b=3"},
		"grep in the folder":    {"$ cd /sys/class/infiniband/mlx5_3/ports/1/hw_counters\n$ grep . *\nout_of_buffer:3\n./np_cnp_sent:4\n", "mlx5_3 out_of_buffer=3; mlx5_3 np_cnp_sent=4"},
		"grep from the class":   {"mlx5_3/ports/1/hw_counters/a:3\n./mlx5_4/ports/2/counters/a:4\n", "mlx5_3 a=3; mlx5_4/2 a=4"},
		"grep refused":          {"grep: /sys/class/infiniband/x/ports/1/counters/a: Invalid argument\n/sys/class/infiniband/x/ports/1/counters/b:1\n", "x b=1"},
		"no PMA":                {"/sys/class/infiniband/x/ports/1/counters/a:N/A (no PMA)\n", "x a=?"},
		"tail over sysfs":       {"==> /sys/class/infiniband/x/ports/1/hw_counters/a <==\n7\n\n==> /sys/class/infiniband/x/ports/1/hw_counters/b <==\n8\n", "x a=7; x b=8"},
		"echo then cat":         {"out_of_buffer\n7\nnp_cnp_sent:\n8\n", "out_of_buffer=7; np_cnp_sent=8"},
		"other separators":      {"a_a = 1\na_b=2\na_c,3\n\"a_d\";\"4\"\n| a_e | 5 |\n- a_f: 6\na_g : 7\n", "a_a=1; a_b=2; a_c=3; a_d=4; a_e=5; a_f=6; a_g=7"},
		"grouped digits":        {"a_a: 1,234\na_b: 1 234 567\na_c: 1.234.567\na_d: 1'234\na_e: 12,34,567\na_f: 0x10\na_g: 12.0\n", "a_a=1234; a_b=1234567; a_c=1234567; a_d=1234; a_e=1234567; a_f=16; a_g=12"},
		"doubtful numbers":      {"a_a: 1.234\na_b: 1.2E+10\na_c: 12 34\na_d: 99999999999999999999\na_e: 12x\na_f: 1\n", "a_a=~1; a_b=~12000000000; a_c=?; a_d=?; a_e=?; a_f=1"},
		"times are no values":   {"NIC statistics:\n a_b: 1\nTaken at 06:15:30\nTime: 06:15:30\n", "a_b=1"},
		"plain object":          {`{"out_of_buffer": 3, "mlx5_0": {"np_cnp_sent": "4"}}`, "out_of_buffer=3; mlx5_0 np_cnp_sent=4"},
		"NVUE JSON":             {"cumulus@leaf:mgmt:~$ nv show interface swp3 qos roce counters -o json\n" + `{"rx-stats":{"rx-pfc-stats":{"pause-packets":3}}}`, "swp3 rx-stats/rx-pfc-stats/pause-packets=3"},
		"queuestat JSON":        {`{"Ethernet0":{"time":"2026-01-01","UC3":{"droppacket":"1,204"}}}`, "Ethernet0 UC3 Drop/pkts=1204"},
		"gnmic flat":            {"interfaces/interface[name=Ethernet1/2]/state/counters/in-discards: 9\n", "Ethernet1/2 /interfaces/interface/state/counters/in-discards=9"},
		"gnmic cut short":       {sample(t, "gnmic.json") + `{"source": "le`, gnmicListing},
		"row with a cell lost": {"Port TxQ Drop/pkts Drop/bytes\nEthernet0 UC3 4\nEthernet0 UC4 5 6\n",
			"Ethernet0 UC4 Drop/pkts=5; Ethernet0 UC4 Drop/bytes=6"},
	} {
		t.Run(name, func(t *testing.T) {
			dumps := parse(t, c.text)
			if len(dumps) != 1 {
				t.Fatalf("%d hosts", len(dumps))
			}
			wantListing(t, dumps[0], c.want)
		})
	}
}

func TestSeveralHosts(t *testing.T) {
	for name, text := range map[string]string{
		"pdsh":    "$ pdsh -w n[1-2] rdma stat\nn1: link rxe0/1\nn2: link rxe0/1\nn2:     sent_pkts 2\nn1:     sent_pkts 1\n",
		"dshbak":  "----------------\nn1\n----------------\nlink rxe0/1 sent_pkts 1\n----------------\nn2\n----------------\nlink rxe0/1 sent_pkts 2\n",
		"ansible": "n1 | CHANGED | rc=0 >>\nlink rxe0/1 sent_pkts 1\nn2 | CHANGED | rc=0 >>\nlink rxe0/1 sent_pkts 2\n",
		"pssh":    "[1] 06:15:30 [SUCCESS] n1\nlink rxe0/1 sent_pkts 1\n[2] 06:15:30 [SUCCESS] n2\nlink rxe0/1 sent_pkts 2\n",
		"prompts": "[root@n1 ~]# rdma stat\nlink rxe0/1 sent_pkts 1\nme@n2:~$ rdma stat\nlink rxe0/1 sent_pkts 2\n",
		"ssh":     "me@jump:~$ ssh n1 rdma stat\nlink rxe0/1 sent_pkts 1\nme@jump:~$ ssh -p 22 root@n2 rdma stat\nlink rxe0/1 sent_pkts 2\n",
		"srun":    "1: link rxe0/1 sent_pkts 1\n2: link rxe0/1 sent_pkts 2\n",
	} {
		var got []string
		for _, d := range parse(t, text) {
			got = append(got, strings.TrimPrefix(d.Host, "n")+" "+strings.Join(listing(d), ""))
		}
		if want := []string{"1 rxe0 sent_pkts=1", "2 rxe0 sent_pkts=2"}; !cmp.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestDateLines(t *testing.T) {
	want := time.Date(2026, 3, 2, 14, 15, 0, 0, time.UTC)
	for _, date := range []string{"Mon Mar  2 14:15:00 UTC 2026", "Mon 02 Mar 2026 02:15:00 PM UTC", "2026-03-02T15:15:00+01:00", "2026-03-02 14:15:00", "1772460900"} {
		for _, text := range []string{date + "\nout_of_buffer: 1\n", "out_of_buffer: 1\n" + date + "\n"} {
			if d := parse(t, text)[0]; len(d.Readings) != 1 || !d.Readings[0].Time.Equal(want) {
				t.Errorf("%q: got %v", text, d.Readings)
			}
		}
	}
}

func TestWhatIsSkippedIsNoted(t *testing.T) {
	for text, want := range map[string]string{
		"a_a: 1\na_b: 12x\n": "line 2",
		"Port TxQ Drop/pkts Drop/bytes\nEthernet0 UC3 4 5\nEthernet0 UC4 5\n": "line 3",
		"link rxe0/1 sent_pkts 1 rcvd_pk":                                     "line 1",
	} {
		if notes := parse(t, text)[0].Notes; len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("%q: notes %q lack %q", text, notes, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "no counters found; the formats read are",
		"Ticket: 4711\nSeverity: 2\n":      "no counters",
		"NIC statistics:\n":                "no counters",
		"no stats available\n":             "no counters",
		`{"schema": 1, "findings": []}`:    "no counters",
		"\xd4\xc3\xb2\xa1\x02\x00a_b: 1":   "packet capture",
		"[{\"ifname\":\"x\",\n\"a\":1":     "starts on line 1 is cut short",
		"[{\"ifname\":\"x\",\n\"a\":1 2}]": "line 2: damaged JSON",
		strings.Repeat(`{"a":`, 20000):     "damaged JSON",
		`{"format":"roce-pcap-counters"}`:  "lacks the format",
		`{"format":"roce-pcap-counters","version":2,"sets":"new"}`: "version 2",
	} {
		if _, err := formats.ParseDumps("x.txt", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "x.txt: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
