package rules_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// countedParties reads "NAME=dump", in which "+N" is a counter that rose by N and "[x>y]" is x before and y after.
func countedParties(t *testing.T, specs ...string) []*counters.Party {
	t.Helper()
	var parties []*counters.Party
	for _, spec := range specs {
		name, text, _ := strings.Cut(spec, "=")
		text = regexp.MustCompile(`\+(\d+)`).ReplaceAllString(text, "[0>$1]")
		var dumps [2][]counters.Dump
		for i, side := range []string{"$1", "$2"} {
			var err error
			if dumps[i], err = formats.ParseDumps(name, []byte(regexp.MustCompile(`\[([^][>]*)>([^][>]*)\]`).ReplaceAllString(text, side))); err != nil {
				t.Fatal(err)
			}
		}
		found, err := counters.Diff(name, dumps[0], dumps[1])
		if err != nil {
			t.Fatal(err)
		}
		parties = append(parties, found...)
	}
	return counters.Merge(parties)
}

// countedIDs lists findings, with "i:" before those that are info and "c:" before critical ones.
func countedIDs(findings []finding.Finding) string {
	var ids []string
	for _, f := range findings {
		ids = append(ids, map[finding.Severity]string{finding.Info: "i:", finding.Critical: "c:"}[f.Severity]+f.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestCountersAlone(t *testing.T) {
	const (
		a, b     = "a=link mlx5_0/1 ", "b=link mlx5_0/1 "
		tenSecs  = "[1790000000>1790000010]\n"
		queues   = "leaf=Port TxQ Drop/pkts\nEthernet0 "
		watchdog = "leaf=QUEUE STATUS STORM DETECTED/RESTORED\nEthernet8:3 "
		lanes    = "a=rx_prio3_pause: 0\ntx_prio3_packets: 0\ntx_prio0_packets: +90000\n"
		bond     = "a=Bonding Mode: %s\nSlave Interface: eth1\nSlave Interface: eth2\neth1 tx_packets_phy: +900000\neth2 tx_packets_phy: +%d"
		dropLog  = "leaf=# sPort Src IP:Port Dst IP:Port Count Severity Drop reason\n1 swp4 192.0.2.1:50000 "
		noECN    = a + "np_ecn_marked_roce_packets 5 rp_cnp_handled 5"
	)
	for _, c := range []struct {
		name    string
		parties []string
		want    string
		says    string
	}{
		{"healthy DCQCN", []string{a + "rp_cnp_handled +640 np_cnp_sent 0", b + "np_ecn_marked_roce_packets +9000 np_cnp_sent +640 rp_cnp_handled 0"}, "", ""},
		{"marks and no CNP", []string{b + "np_ecn_marked_roce_packets +90 np_cnp_sent 7"}, "ce-without-cnp", "90 packets"},
		{"marks, CNPs not counted", []string{b + "np_ecn_marked_roce_packets +90"}, "", ""},
		{"CNPs from another NIC", []string{b + "np_ecn_marked_roce_packets +90 np_cnp_sent 7\nlink mlx5_1/1 np_cnp_sent +5"}, "ce-without-cnp", ""},
		{"CNPs lost", []string{a + "rp_cnp_handled +100", b + "np_cnp_sent +640 rp_cnp_handled 0"}, "cnp-lost", "all the parties"},
		{"CNPs lost one way", []string{a + "rp_cnp_handled 0 np_cnp_sent +9000", b + "np_cnp_sent +640 rp_cnp_handled +9000"}, "cnp-lost", "b sent 640"},
		{"windows a little apart", []string{a + "rp_cnp_handled +600", b + "np_cnp_sent +640 rp_cnp_handled 0"}, "", ""},
		{"one host only", []string{b + "np_cnp_sent +640 rp_cnp_handled 0"}, "", ""},
		{"the sender's CNPs not counted", []string{"a=rx_packets: +1", b + "np_cnp_sent +640 rp_cnp_handled 0"}, "", ""},
		{"the sender was reset", []string{a + "rp_cnp_handled [9>0]", b + "np_cnp_sent +640 rp_cnp_handled 0"}, "counter-reset", "swapped"},
		{"CNPs ignored", []string{a + "rp_cnp_handled 0 rp_cnp_ignored +640", b + "np_cnp_sent +640 rp_cnp_handled 0"}, "cnp-ignored", ""},
		{"CNPs dropped", []string{"leaf=tx-cnp-stats\n unicast-no-buffer-discard +4"}, "cnp-lost", ""},

		{"gaps", []string{b + "out_of_sequence +18"}, "packet-loss", "on the way to b"},
		{"gaps behind RNR NAKs", []string{b + "out_of_sequence +18 out_of_buffer +18"}, "i:packet-loss receiver-not-ready", "b"},
		{"gaps behind proven RNR NAKs", []string{a + "rnr_nak_retry_err +18", b + "out_of_sequence +18 out_of_buffer +18"}, "receiver-not-ready", "On b"},
		{"overruns that no peer was told of", []string{a + "rnr_nak_retry_err 0", b + "out_of_buffer +18"}, "i:receiver-not-ready", "sniffer"},
		{"switchdev's zeros", []string{a + "vport_rp_cnp_handled 0 vport_out_of_sequence 0", b + "np_cnp_sent +640 rp_cnp_handled 0"}, "", ""},
		{"pause beside drops", []string{"leaf=IFACE STATE RX_DRP\nEthernet4 U +52\nPort Tx PFC3\nEthernet4 +31"}, "packet-loss", "headroom is too small"},
		{"frames that a port filtered", []string{"leaf=IFACE STATE RX_DRP\nEthernet4 U +52"}, "i:packet-loss", ""},
		{"a port's drops are another queue's", []string{"a=rx_discards_phy: +5\nrx_prio0_discards: +5"}, "i:packet-loss", ""},
		{"discards on the way out", []string{"a=tx_discards_phy: +5", a + "out_of_sequence 0"}, "packet-loss", "long pause"},
		{"rounded discards", []string{"leaf=traffic-class tx-frames tx-uc-buffer-discards\n3 9 [0 Bytes>1.5 KB]"}, "packet-loss", "roughly"},
		{"too long", []string{"a=rx_oversize.nic: +5\nrx_errors: +5"}, "mtu-black-hole", "same MTU"},
		{"adaptive resends", []string{a + "roce_adp_retrans +9"}, "retransmit-timeout", "nothing lost"},
		{"a logged drop", []string{dropLog + "192.0.2.2:4791 100 Warn Tail drop - Monitor"}, "packet-loss", "100 RoCE packets from 192.0.2.1 to 192.0.2.2 that came in at swp4"},
		{"a logged drop beside gaps", []string{b + "out_of_sequence +18", dropLog + "192.0.2.2:4791 100 Warn WRED"}, "packet-loss", "came in at swp4"},
		{"a logged drop of TCP", []string{dropLog + "192.0.2.2:443 100 Warn Tail drop - Monitor"}, "", ""},
		{"a logged threshold", []string{dropLog + "192.0.2.2:4791 100 Notice Port TC Congestion Threshold Crossed - Monitor"}, "", ""},
		{"a logged giant", []string{dropLog + "192.0.2.2:4791 3 Warn Packet size is larger than MTU - Validate"}, "mtu-black-hole", ""},

		{"RoCE without PFC", []string{lanes + "tx_vport_rdma_unicast_packets: +89000"}, "lossy-priority qos-mismatch", "on priority 0"},
		{"TCP without PFC", []string{lanes + "tx_vport_rdma_unicast_packets: +10"}, "", ""},
		{"two priorities", []string{"a=tx_prio3_packets: +90000\nrx_prio0_packets: +90000", "b=tx_prio0_packets: +90000\nrx_prio3_packets: +90000"}, "qos-inconsistent", "b sent"},
		{"a management port", []string{"a=tx_prio3_packets: +90000\nrx_prio3_packets: +90000", "b=tx_prio0_packets: +90000\nrx_prio0_packets: +90000"}, "", ""},
		{"an idle member", []string{fmt.Sprintf(bond, "IEEE 802.3ad", 12)}, "idle-bond-member", "eth2 sent 12"},
		{"an uneven bond", []string{fmt.Sprintf(bond, "IEEE 802.3ad", 200000)}, "", ""},
		{"a backup member", []string{fmt.Sprintf(bond, "fault-tolerance (active-backup)", 0)}, "", ""},
		{"a slow bus", []string{"a=" + tenSecs + "tx_prio3_pause_duration: +900000\noutbound_pci_stalled_wr_events: +4", noECN}, "pcie-fault", "holds the network back"},
		{"a busy bus", []string{"a=outbound_pci_stalled_wr: [0>20]"}, "", ""},
		{"gaps beside drops", []string{b + "out_of_sequence +18", queues + "UC3 +20"}, "packet-loss", "leaf Ethernet0 UC3"},
		{"gaps beside a clean switch", []string{b + "out_of_sequence +18", queues + "UC3 4"}, "packet-loss", "dropped nothing"},
		{"drops on RoCE's queue", []string{queues + "UC3 +20"}, "packet-loss", ""},
		{"drops on another", []string{queues + "UC0 +20"}, "i:packet-loss", ""},
		{"drops that no host felt", []string{b + "out_of_sequence 2", queues + "UC3 +20"}, "packet-loss", "another host"},
		{"the netdev's own ring", []string{"a=NIC statistics:\n rx_out_of_buffer: +9"}, "", ""},
		{"more sent than received", []string{"a=link rxe0/1 sent_pkts +9 rcvd_pkts 0", "b=link rxe0/1 rcvd_pkts +7"}, "i:unexplained-gap", "2 RDMA packets"},
		{"timeouts", []string{a + "local_ack_timeout_err +2", b + "duplicate_request +5"}, "retransmit-timeout", "ACKs were lost"},
		{"retries used up", []string{a + "req_transport_retries_exceeded +1"}, "c:no-response", ""},
		{"RNR retries used up", []string{a + "req_rnr_retries_exceeded +1"}, "c:receiver-not-ready", "the peers of a"},
		{"refused", []string{a + "req_remote_access_errors +1"}, "c:fatal-nak", ""},
		{"teardown", []string{a + "req_cqe_error +9 req_cqe_flush_error +9"}, "", ""},
		{"a QP failed", []string{a + "req_cqe_error +9 req_cqe_flush_error +8"}, "qp-failed", "1 completion"},
		{"a QP failed for a known cause", []string{a + "req_cqe_error +1 req_cqe_flush_error 0 req_remote_access_errors +1"}, "c:fatal-nak", ""},
		{"Broadcom refuses", []string{"b=link bnxt_re0/1 res_rx_invalid_rkey +4 res_rx_range_err +4 unrecoverable_err +8"}, "c:fatal-nak", "8 requests"},
		{"a local error", []string{"a=link ionic_0/1 req_tx_loc_acc_err +2 req_rx_cqe_err +2"}, "host-error", "2 local errors"},
		{"a wrong ICRC", []string{a + "rx_icrc_encapsulated +3"}, "icrc-error", "good FCS"},
		{"a wrong FCS", []string{"a=rx_crc_errors_phy: +3"}, "link-fault", "cable"},
		{"a flap", []string{"a=link_down_events_phy: +3"}, "link-fault", "3 link-downs"},
		{"a port that went down", []string{"leaf=IFACE STATE RX_OK\nEthernet4 [U>D] +52"}, "link-fault", "down now"},
		{"an unused port", []string{"leaf=IFACE STATE RX_OK\nEthernet4 D 0\nEthernet8 [U>X] +9"}, "", ""},
		{"a Junos port that went down", []string{"leaf=Physical interface: et-0/0/1, Enabled, Physical link is [Up>Down]"}, "link-fault", "down now"},
		{"EOS's table of errors", []string{"leaf=Port FCS Align Symbol Rx Runts Giants Tx\nEt2 +800 0 0 +800 0 0 0"}, "link-fault", "800 frames"},
		{"a link that is down", []string{"a=Operational Info\nState : Polling"}, "link-fault", "down now"},
		{"corrected bits", []string{"a=rx_corrected_bits_phy: +3000"}, "", ""},

		{"global pause", []string{"a=tx_global_pause: +3"}, "global-pause", ""},
		{"a little PFC", []string{"a=" + tenSecs + "rx_prio3_pause: +5000\nrx_prio3_pause_duration: +900", noECN}, "", ""},
		{"much PFC and no ECN", []string{"a=" + tenSecs + "rx_prio3_pause_duration: +1000000", noECN}, "pfc-without-ecn", "10% of the time"},
		{"much PFC with ECN", []string{"a=" + tenSecs + "rx_prio3_pause_duration: +1000000", a + "rp_cnp_handled +5"}, "", ""},
		{"much PFC, ECN not counted", []string{"a=" + tenSecs + "rx_prio3_pause_duration: +1000000"}, "", ""},
		{"a third of the time", []string{"a=" + tenSecs + "rx_prio3_pause_duration: +3300000"}, "pfc-excess", "33%"},
		{"paused all the time", []string{"a=" + tenSecs + "tx_prio3_pause_duration: +9900000"}, "c:pfc-storm", "Start at a,"},
		{"long spells", []string{"a=rx_prio3_pause_duration: +900000\nrx_prio3_pause_transition: +2"}, "c:pfc-storm", ""},
		{"short spells", []string{"a=rx_prio3_pause_duration: +900000\nrx_prio3_pause_transition: +200"}, "", ""},
		{"the watchdog fired", []string{watchdog + "operational +1/+1"}, "c:pfc-storm", "behind leaf Ethernet8,"},
		{"still stormed", []string{watchdog + "stormed 1/0"}, "c:pfc-storm", ""},
		{"an old storm", []string{watchdog + "operational 1/1"}, "", ""},
		{"a priority not expected", []string{"a=rx_prio5_pause: +3"}, "pfc-wrong-priority", ""},

		{"files swapped", []string{"a=[1790000010>1790000000]\nout_of_buffer: [9>2]"}, "counter-reset", "dated before"},
		{"nstat's changes", []string{"a=#kernel\nUdpInDatagrams [900>200] 0.0\nIpInReceives [5>7] 0.0"}, "i:counter-reset", "without -a"},
		{"perhaps a gauge", []string{"a=x_a: [9>2]\nx_b: +1\nx_c: +1"}, "i:counter-reset", ""},
	} {
		findings := rules.Judge(&rules.Facts{Expect: rules.Expect{PCP: []int{3}}, CounterFacts: rules.CounterFacts{Parties: countedParties(t, c.parties...)}})
		if got := countedIDs(findings); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
			continue
		}
		for _, f := range findings {
			text := f.Summary + " " + strings.Join(f.Details, " ") + " " + f.Next
			if _, documented := rules.Lookup(f.ID); !documented || f.Count == 0 || f.Next == "" || len(f.Evidence.Counters)+len(f.Evidence.Lines) == 0 || !strings.Contains(text, c.says) {
				t.Errorf("%s: want evidence, a next step and %q in %+v", c.name, c.says, f)
			}
		}
	}
}
