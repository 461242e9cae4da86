package formats_test

import (
	"errors"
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
	for _, drop := range d.Drops {
		lines = append(lines, fmt.Sprintf("%s %s>%s %s=%d", drop.In, drop.Src, drop.Dst, drop.Reason, drop.Count))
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
	"nxos.txt": "Ethernet1/5 RxPPP=52011; Ethernet1/5 TxPPP=740; Ethernet1/6 RxPPP=0; Ethernet1/6 TxPPP=3",
	"node-exporter.prom": "ens7 node_ethtool_received_prio3_discards=14; " +
		each("mlx5_4 node_infiniband_", "out_of_sequence_packets_received_total=620; port_packets_received_total=25000000; state_id=4"),
	"rdma-exporter.prom": "mlx5_5 rdma_packet_seq_err_total=75; mlx5_5 qp_type=RC rdma_qp_packet_seq_err_total=70; " +
		"ens8 queue 3 tx rdma_roce_pfc_pause_frames_total=1800",
	"ip-link.txt":      each("ens9 ", "rx bytes=481516; rx packets=2342; rx errors=6; rx missed=108; rx length=0; rx crc=6; tx bytes=230500; tx packets=1150"),
	"bonding.txt":      "ens10 Link Failure Count=2",
	"nstat.txt":        "kernel UdpInDatagrams=64100; kernel UdpRcvbufErrors=19",
	"perfquery.txt":    "Lid 12 LinkDownedCounter=4; Lid 12 PortXmitDiscards=260",
	"mlxlink.txt":      "State=0; Effective Physical Errors=77; lane 0 Raw Physical Errors Per Lane=310; lane 1 Raw Physical Errors Per Lane=125; Link Down Counter=1",
	"bnxt-debugfs.txt": "bnxt_re3 Active QP=24; bnxt_re3 CNP Tx Pkts=510; bnxt_re3/2 RoCE Only Tx Pkts P1=7200; bnxt_re3 res_oos_drop_count=33",
	"eos-interfaces.txt": each("Ethernet7/1 ", "link status changes=2; packets input=88000; rx bytes=352000000; input errors=9; CRC=9; input discards=40; "+
		"packets output=71000; tx bytes=284000000"),
	"eos-queues.txt": "Et9/1 UC3 Counter/pkts=450210; Et9/1 UC3 Dropped/pkts=115",
	"eos-pfc.json":   "Ethernet8/1 rxFrames=64; Ethernet8/1 txFrames=2048",
	"junos.txt": each("et-0/0/3 ", "rx packets=910200; rx Errors=5; rx Drops=0; tx Carrier transitions=1; tx Drops=48; queue 3 Queued packets=60048; "+
		"queue 3 Transmitted packets=60000; queue 3 Dropped packets=48; rx CRC/Align errors=5; tx CRC/Align errors=0; rx Priority 3=16; tx Priority 3=900"),
	"nxos-queuing.txt": each("Ethernet1/9 ", "queue 3 WRED/AFD & Tail Drop Pkts=725; Multicast 3 WRED/AFD & Tail Drop Pkts=0; queue 3 Q Depth Byts=4160; "+
		"Multicast 3 Q Depth Byts=0; Ingress MMU Drop Pkts=12"),
	"nvue-qos.txt": "queue 3 tx-frames=52000; queue 3 tx-uc-buffer-discards=~1536; queue 3 wred-discards=7; PFC3 rx-pause-frames=11; " +
		"PFC3 tx-pause-frames=380; tx ecn-marked-packets=6400",
	"sonic-grids.txt": each("Ethernet40 PG", "0 Ingress PG dropped packets=0; 3 Ingress PG dropped packets=92; 0 Ingress headroom per PG=0; "+
		"3 Ingress headroom per PG=18432") + "; ingress_lossless_pool Shared pool maximum occupancy=786432",
	"sonic-history.txt": each("Ethernet48 PFC3 ", "RX Pause Transitions=15; Total RX Pause Time US=72400; Recent RX Pause Time US=1900"),
	"sonic-fec.txt":     each("Ethernet56 ", "FEC_CORR=1204377; FEC_UNCORR=3; FEC_PRE_BER=~0"),
	"wjh.txt":           each("swp12 198.51.100.7:61002>198.51.100.9:4791 ", "Tail drop=1; Packet size is larger than MTU=1"),
	"wjh-nvue.txt":      "swp14 [2001:db8::7]:50123>[2001:db8::9]:4791 WRED=1",
	"gnmic-event.json":  gnmicListing,
	"gnmic.json":        gnmicListing,
	"snapshot-v1.json":  "mlx5_0 port_xmit_data=1000; mlx5_0 out_of_sequence=41; mlx5_0 cc_rx_ce_pkts=?; mlx5_0 cntn 4 out_of_sequence=2; ens1 rx_prio3_pause=12",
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
		"loop with labels":       {"== ens1 ==\nNIC statistics:\n a_b: 1\nens2:\nNIC statistics:\n a_b: 2\n", "ens1 a_b=1; ens2 a_b=2"},
		"loop with none":         {"$ for i in ens1 ens2; do ethtool -S $i; done\nNIC statistics:\n a_b: 1\nNIC statistics:\n a_b: 2\n", "a_b=1; #2 a_b=2"},
		"names that repeat":      {"$ ethtool -S eth0\nNIC statistics:\n Tx Queue#: 0\n  pkts tx: 5\n Tx Queue#: 1\n  pkts tx: 6\n", "eth0 Tx Queue#=0; eth0 pkts tx=5; eth0 #2 Tx Queue#=1; eth0 #2 pkts tx=6"},
		"command run twice":      {"$ ethtool -S eth0\nNIC statistics:\n a_b: 1\n$ ethtool -S eth0\nNIC statistics:\n a_b: 2\n", "eth0 a_b=2"},
		"ethtool after rdma":     {"link rxe0/1 sent_pkts 4 \nNIC statistics:\n     a_b: 1\n", "rxe0 sent_pkts=4; a_b=1"},
		"list after a table":     {"Port Mode Oper RxPPP TxPPP\nEthernet1/1 On On 1 2\neth0 rx_drops: 4\n", "Ethernet1/1 RxPPP=1; Ethernet1/1 TxPPP=2; eth0 rx_drops=4"},
		"prose after rdma":       {"link rxe0/1 sent_pkts 4 \nthat was run 2\nrun 3\n", "rxe0 sent_pkts=4"},
		"date after rdma":        {"link mlx5_0/1 rx_write_requests 1 out_of_sequence 4\n1790000000\n", "mlx5_0 rx_write_requests=1; mlx5_0 out_of_sequence=4"},
		"rdma -o":                {"link rxe0/1 \\    sent_pkts 4 \\    rcvd_pkts 5\n", "rxe0 sent_pkts=4; rxe0 rcvd_pkts=5"},
		"rdma through grep":      {"    out_of_sequence 4\n    packet_seq_err 5\n", "out_of_sequence=4; packet_seq_err=5"},
		"one link through grep":  {"$ rdma statistic show link mlx5_1/2 | grep seq\n    out_of_sequence 4\n", "mlx5_1/2 out_of_sequence=4"},
		"rdma link beside it":    {"link mlx5_0/1 lid 4 state ACTIVE netdev ens1\nlink mlx5_0/1 a_b 1\n", "mlx5_0 a_b=1"},
		"old rdma's sign":        {"link mlx5_0/1 a_b -2 \n", "mlx5_0 a_b=4294967294"},
		"rdma -j qp":             {`[{"ifindex":1,"ifname":"mlx5_0","port":1,"cntn":4,"pid":9,"comm":"7","a_b":3,"lqpn":[1]}]`, "mlx5_0 cntn 4 a_b=3"},
		"grep in the folder":     {"$ cd /sys/class/infiniband/mlx5_3/ports/1/hw_counters\n$ grep . *\nout_of_buffer:3\n./np_cnp_sent:4\n", "mlx5_3 out_of_buffer=3; mlx5_3 np_cnp_sent=4"},
		"grep from the class":    {"mlx5_3/ports/1/hw_counters/a:3\n./mlx5_4/ports/2/counters/a:4\n", "mlx5_3 a=3; mlx5_4/2 a=4"},
		"grep refused":           {"grep: /sys/class/infiniband/x/ports/1/counters/a: Invalid argument\n/sys/class/infiniband/x/ports/1/counters/b:1\n", "x b=1"},
		"no PMA":                 {"/sys/class/infiniband/x/ports/1/counters/a:N/A (no PMA)\n", "x a=?"},
		"tail over sysfs":        {"==> /sys/class/infiniband/x/ports/1/hw_counters/a <==\n7\n\n==> /sys/class/infiniband/x/ports/1/hw_counters/b <==\n8\n", "x a=7; x b=8"},
		"echo then cat":          {"out_of_buffer\n7\nnp_cnp_sent:\n8\n", "out_of_buffer=7; np_cnp_sent=8"},
		"other separators":       {"a_a = 1\na_b=2\na_c,3\n\"a_d\";\"4\"\n| a_e | 5 |\n- a_f: 6\na_g : 7\n", "a_a=1; a_b=2; a_c=3; a_d=4; a_e=5; a_f=6; a_g=7"},
		"grouped digits":         {"a_a: 1,234\na_b: 1 234 567\na_c: 1.234.567\na_d: 1'234\na_e: 12,34,567\na_f: 0x10\na_g: 12.0\n", "a_a=1234; a_b=1234567; a_c=1234567; a_d=1234; a_e=1234567; a_f=16; a_g=12"},
		"doubtful numbers":       {"a_a: 1.234\na_b: 1.2E+10\na_c: 12 34\na_d: 99999999999999999999\na_e: 12x\na_f: 1\n", "a_a=~1; a_b=~12000000000; a_c=?; a_d=?; a_e=?; a_f=1"},
		"times are no values":    {"NIC statistics:\n a_b: 1\nTaken at 06:15:30\nTime: 06:15:30\n", "a_b=1"},
		"plain object":           {`{"out_of_buffer": 3, "mlx5_0": {"np_cnp_sent": "4"}}`, "out_of_buffer=3; mlx5_0 np_cnp_sent=4"},
		"NVUE JSON":              {"cumulus@leaf:mgmt:~$ nv show interface swp3 qos roce counters -o json\n" + `{"rx-stats":{"rx-pfc-stats":{"pause-packets":3}}}`, "swp3 rx-stats/rx-pfc-stats/pause-packets=3"},
		"queuestat JSON":         {`{"Ethernet0":{"time":"2026-01-01","UC3":{"droppacket":"1,204"}}}`, "Ethernet0 UC3 Drop/pkts=1204"},
		"gnmic flat":             {"interfaces/interface[name=Ethernet1/2]/state/counters/in-discards: 9\n", "Ethernet1/2 /interfaces/interface/state/counters/in-discards=9"},
		"gnmic cut short":        {sample(t, "gnmic.json") + `{"source": "le`, gnmicListing},
		"a number wrapped":       {wrapped(64)("/sys/class/infiniband/mlx5_0/ports/1/hw_counters/out_of_buffer:98765\n"), "mlx5_0 out_of_buffer=98765"},
		"a path wrapped":         {wrapped(60)("/sys/class/infiniband/mlx5_0/ports/1/hw_counters/out_of_sequence:7\n"), "mlx5_0 out_of_sequence=7"},
		"digits astray":          {"a_a: 987\n65\na_b: 1\n", "a_a=?; a_b=1"},
		"N/A in rdma":            {"link mlx5_0/1 a_a N/A a_b 2\n", "mlx5_0 a_a=?; mlx5_0 a_b=2"},
		"ethtool failed for one": {"$ ethtool -S ens1; ethtool -S ens2\nCannot get stats strings information: No such device\nNIC statistics:\n a_b: 2\n", "ens2 a_b=2"},
		"EOS's PFC table":        {"leaf1#show priority-flow-control counters\nPort RxPfc TxPfc\nEt1/1 4 5\n", "Et1/1 RxPfc=4; Et1/1 TxPfc=5"},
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
		"mpirun":  "[1,1]<stdout>:link rxe0/1 sent_pkts 1\n[1,2]<stdout>:link rxe0/1 sent_pkts 2\n",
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

func TestReadingsKeepTheirLines(t *testing.T) {
	d := parse(t, "$ rdma statistic show\nlink mlx5_0/1\n    a_a 1\n    a_b 2\nNIC statistics:\n a_c: 3\n")[0]
	if got := []int{d.Readings[0].Line, d.Readings[1].Line, d.Readings[2].Line}; !cmp.Equal(got, []int{3, 4, 6}) {
		t.Errorf("got lines %v", got)
	}
}

func TestFoldedHosts(t *testing.T) {
	const rule = "---------------\n"
	text := "clush: gpu[8-9] (2): exited with exit code 255\n" + rule + "gpu[01-02,7],r[1-2]n[3-4],login (8)\n" + rule + "out_of_sequence: 4\n"
	var hosts []string
	dumps := parse(t, text)
	for _, d := range dumps {
		wantListing(t, d, "out_of_sequence=4")
		hosts = append(hosts, d.Host)
	}
	if diff := cmp.Diff(strings.Fields("gpu01 gpu02 gpu7 login r1n3 r1n4 r2n3 r2n4 gpu8 gpu9"), append(hosts, dumps[0].Silent...), sorted); diff != "" {
		t.Error(diff)
	}
	if dumps = parse(t, rule+"n[1-99999999]\n"+rule+"out_of_sequence: 4\n"); len(dumps) != 1 {
		t.Errorf("a set past the limit gave %d hosts", len(dumps))
	}
}

// In a file that may be anything, a list of names and values is not enough.
func TestProseIsNoDump(t *testing.T) {
	if _, err := formats.Parse("log", []byte("global_step: 5\n TX depth : 128\n")); !errors.Is(err, formats.ErrUnknown) {
		t.Errorf("got %v", err)
	}
	if file, err := formats.Parse("log", []byte("global_step: 5\nout_of_sequence: 2\n")); err != nil || file.Dumps[0].Readings[1].Line != 2 {
		t.Errorf("got %+v, %v", file, err)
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
		"# sPort Dst IP:Port Severity Drop reason\n1 swp1 192.0.2.1:47":                              "line 2",
		"a_a: 1\nIface MTU RX-OK RX-ERR RX-DRP\neth3 9000 900 700 0\n":                               "line 3",
		"root@h:~# cat x\na_a: 1\nroot@h:~# ifconfig\nRX errors 7  dropped 0  overruns 0  frame 0\n": "line 4",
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
