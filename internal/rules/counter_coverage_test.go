package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// healthyHost is enough to earn a clean verdict.
const healthyHost = "link mlx5_9/1 rx_write_requests +900 out_of_sequence 0 packet_seq_err 0 local_ack_timeout_err 0 \n"

// countedVerdict is "alarm", "clean", or the reason of the largest gap.
func countedVerdict(parties []*counters.Party) string {
	facts := &rules.Facts{CounterFacts: rules.CounterFacts{Parties: parties}}
	if finding.Reaches(rules.Judge(facts), finding.Warning) {
		return "alarm"
	}
	if coverage := facts.Coverage(); !coverage.Complete {
		return coverage.Gaps[0].Reason
	}
	return "clean"
}

func TestCleanIsEarnedByCounters(t *testing.T) {
	const box = "---------------\n"
	for text, want := range map[string]string{
		healthyHost: "clean",
		healthyHost + "rx_corrected_bits_phy: +9\nrx_err_lane_2_phy: +9\nrx_out_of_buffer: +9\nrx_steer_missed_packets: +9": "clean",
		healthyHost + "rx_interrupts: +9\ntx_deferred: +9\ndefault_pkts: +9\nTcpRetransSegs: +9":                            "clean",
		healthyHost + "link mlx5_9/1 req_cqe_error +4 req_cqe_flush_error +4":                                               "clean",
		healthyHost + "[link mlx5_9/1 cntn 4 out_of_sequence 3>]":                                                           "clean",
		healthyHost + "[rx_packets: 4>]":                                                                                    "clean",
		healthyHost + "resp_frob_drop_err: +7":                                                                              "unknown-error",
		healthyHost + "UdpRcvbufErrors: +7":                                                                                 "unknown-error",
		healthyHost + "duplicate_request: +7":                                                                               "error-counter",
		healthyHost + "rx_prio0_discards: +7":                                                                               "error-counter",
		healthyHost + "[rx_discards_phy: 0>]":                                                                               "missing",
		healthyHost + "[>rx_discards_phy: 0]":                                                                               "missing-before",
		healthyHost + "rx_discards_phy: N/A":                                                                                "unreadable",
		healthyHost + "symbol_error: 65535":                                                                                 "saturated",
		healthyHost + "link mlx5_8/1 a_b 1 c_d\n$ exit":                                                                     "unread-lines",
		healthyHost + "ssh: connect to host n2 port 22:":                                                                    "missing-hosts",
		healthyHost + "[NIC statistics:\n rx_discards_phy: 0\n>]NIC statistics:\n rx_discards_phy: 9\nNIC statistics:\n rx_discards_phy: 9\n": "unpaired",
		box + "[n1,n2>n1]\n" + box + healthyHost:                           "missing-hosts",
		"link mlx5_0/1 out_of_sequence 0":                                  "idle",
		"link mlx5_0/1 out_of_sequence 0 port_rcv_packets 7 some_pkts +40": "idle",
		"rx_packets: +4": "no-sequence-counters",
		"link mlx5_0/1 vport_out_of_sequence 0 \nrx_packets: +4": "no-sequence-counters",
	} {
		if got := countedVerdict(countedParties(t, "="+text)); got != want {
			t.Errorf("got %s, want %s, for\n%s", got, want, text)
		}
	}
}

func TestOneDump(t *testing.T) {
	for text, want := range map[string]string{
		"out_of_sequence: 48211\nlink_downed: 1\nreq_transport_retries_exceeded: 4": "since-boot i:link-fault i:no-response i:packet-loss",
		"out_of_sequence: 0\nrx_write_requests: 5":                                  "one-dump ",
		"QUEUE STATUS STORM DETECTED/RESTORED\nEthernet8:3 operational 2/2":         "since-boot i:pfc-storm",
		"QUEUE STATUS STORM DETECTED/RESTORED\nEthernet8:3 stormed 1/0":             "alarm c:pfc-storm",
		"link rxe0/1 rcvd_seq_err 5\nlink rxe0/1 rcvd_seq_err 9":                    "alarm packet-loss",
	} {
		dumps, err := formats.ParseDumps("dump.txt", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		parties, _ := counters.Pair(dumps)
		if got := countedVerdict(parties) + " " + countedIDs(rules.Judge(&rules.Facts{CounterFacts: rules.CounterFacts{Parties: parties}})); got != want {
			t.Errorf("got %q, want %q, for\n%s", got, want, text)
		}
	}
}

// Counters that all fell between "before" and "after" may have been reset, so the order that their content suggests earns nothing.
func TestDumpsAgainstTheirNames(t *testing.T) {
	for names, want := range map[[2]string]string{{"before", "after"}: "clean", {"after", "before"}: "order"} {
		const noReboot = "link mlx5_8/1 out_of_sequence 700 \n"
		first, _ := formats.ParseDumps(names[0], []byte(strings.Replace(healthyHost, "+900", "0", 1)+noReboot))
		second, _ := formats.ParseDumps(names[1], []byte(strings.Replace(healthyHost, "+900", "900", 1)+noReboot))
		if parties, _ := counters.Pair(append(first, second...)); countedVerdict(parties) != want {
			t.Errorf("%s: got %s, want %s", names, countedVerdict(parties), want)
		}
	}
}

// faultyDumps has a dump of each kind in which one error counter, "@", goes from 1200 to 1275.
var faultyDumps = map[string]string{
	"ethtool":   "NIC statistics:\n     rx_packets: 5\n     rx_discards_phy: @\n     tx_packets: 5\n",
	"rdma":      "link mlx5_0/1 rx_read_requests 5 implied_nak_seq_err @ rx_atomic_requests 0 \n",
	"rdma -j":   `[{"ifname":"mlx5_0","port":1,"rx_read_requests":5,"implied_nak_seq_err":@}]` + "\n",
	"sysfs":     "/sys/class/infiniband/mlx5_0/ports/1/hw_counters/req_transport_retries_exceeded:@\n/sys/class/infiniband/mlx5_0/ports/1/hw_counters/lifespan:10\n",
	"snapshot":  `{"format":"roce-pcap-counters","version":1,"sets":[{"source":"ethtool","device":"eth0","values":{"rx_discards_phy":@}}]}` + "\n",
	"scrape":    "# TYPE rdma_out_of_sequence_total counter\nrdma_out_of_sequence_total{device=\"mlx5_0\",port=\"1\"} @\n",
	"ip":        "2: eth0: <UP> mtu 1500\n    RX: bytes packets errors\n        900 7 @\n",
	"nstat":     "#kernel\nUdpInDatagrams 5 0.0\nUdpInErrors @ 0.0\n",
	"perfquery": "# Port counters: Lid 1 port 1\nPortXmitDiscards:.......@\nPortXmitWait:.......0\n",
	"mlxlink":   "Physical Counters and BER Info\nEffective Physical Errors : @\nLink Down Counter : 0\n",
	"debugfs":   "=====[ IBDEV bnxt_re0 ]=====\n\tRx Pkts: 5\n\tres_oos_drop_count: @\n",
	"SONiC":     "Port TxQ Counter/pkts Drop/pkts\nEthernet0 UC3 5 @\nEthernet0 UC4 5 0\n",
	"grid":      "Ingress PG dropped packets:\nPort PG0 PG3\nEthernet0 0 @\n",
	"watchdog":  "QUEUE STATUS STORM DETECTED/RESTORED\nEthernet8:3 operational @/1\n",
	"NVUE":      "rx-stats\n  rx-roce-stats\n    no-buffer-discard @\n",
	"NVUE QoS":  "traffic-class tx-frames wred-discards\n3 5 @\n",
	"EOS":       "Ethernet1 is up, line protocol is up\n  5 packets input, 900 bytes\n  0 input errors, @ CRC, 0 symbol\n",
	"Junos":     "Physical interface: et-0/0/1, Enabled\n  Queue counters: Queued packets\n    3 5 5 @\n",
	"NX-OS":     "Egress Queuing for Ethernet1/1 [System]\n| QOS GROUP 3 |\n| WRED/AFD & Tail Drop Pkts | @|\n",
	"gnmic":     "interfaces/interface[name=Ethernet1]/state/counters/in-fcs-errors: @\n",
}

// damages returns text cut at every byte, without each line, padded and wrapped at every width from 40, and with its value spoilt.
func damages(text, value string) map[string]string {
	all := map[string]string{}
	for i := range text {
		all[fmt.Sprint("cut at ", i)] = text[:i]
	}
	for line := range strings.Lines(text) {
		all["without "+line] = strings.Replace(text, line, "", 1)
	}
	// Tools pad their columns, which makes a line wider than a terminal.
	padded := strings.NewReplacer(" "+value, strings.Repeat(" ", 30)+value, " Drop/", strings.Repeat(" ", 30)+"Drop/").Replace(text)
	for width := 40; width < 90; width++ {
		var wrapped strings.Builder
		for line := range strings.Lines(padded) {
			for ; len(line) > width+1; line = line[width:] {
				wrapped.WriteString(line[:width] + "\n")
			}
			wrapped.WriteString(line)
		}
		if wrapped.Len() > len(padded) {
			all[fmt.Sprint("wrapped at ", width)] = wrapped.String()
		}
	}
	for _, spoilt := range []string{"", "N/A", "12x5", "12\n" + value[2:], "1.3E+03", "18446744073709551615"} {
		all["spoilt as "+spoilt] = strings.Replace(text, value, spoilt, 1)
	}
	return all
}

// Whatever happens to one dump, or to both in the same way, a fault that they held does not turn into an all-clear.
func TestDamagedDumpsAreNeverClean(t *testing.T) {
	healthy := func(requests string) string { return strings.Replace(healthyHost, "+900", requests, 1) + "$ show\n" }
	verdict := func(before, after string) string {
		first, err1 := formats.ParseDumps("before", []byte(healthy("0")+before))
		second, err2 := formats.ParseDumps("after", []byte(healthy("900")+after))
		if err1 != nil || err2 != nil {
			return "refused"
		}
		parties, err := counters.Diff("", first, second)
		if err != nil {
			return "refused"
		}
		return countedVerdict(parties)
	}
	for kind, text := range faultyDumps {
		before, after := strings.Replace(text, "@", "1200", 1), strings.Replace(text, "@", "1275", 1)
		if flat, risen := verdict(before, before), verdict(before, after); flat != "clean" || risen != "alarm" && kind != "nstat" {
			t.Errorf("%s: whole, it is %s when flat and %s when risen", kind, flat, risen)
		}
		earlier := damages(before, "1200")
		for how, damaged := range damages(after, "1275") {
			if verdict(before, damaged) == "clean" {
				t.Errorf("%s: clean with the later dump %s", kind, how)
			}
			if twin, ok := earlier[how]; ok && verdict(twin, after) == "clean" {
				t.Errorf("%s: clean with the earlier dump %s", kind, how)
			} else if ok && strings.HasPrefix(how, "wrapped") && verdict(twin, damaged) == "clean" {
				t.Errorf("%s: clean with both %s", kind, how)
			}
		}
	}
}
