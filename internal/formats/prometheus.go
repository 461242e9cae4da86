package formats

import (
	"cmp"
	"maps"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// prometheus is a scrape of node_exporter or rdma_exporter, whole or through grep.
var prometheus = &Format{
	Name: "Prometheus scrape", Kind: Counters,
	Detect: func(_ *parser, text string) bool {
		return strings.HasPrefix(text, "# HELP ") || strings.HasPrefix(text, "# TYPE ") || isRDMAMetric(text) && strings.Contains(text, "{")
	},
	Parse: func(p *parser) reader {
		return (&scrape{parser: p, text: expfmt.NewTextParser(model.UTF8Validation)}).read
	},
}

func isRDMAMetric(text string) bool {
	return strings.HasPrefix(text, "node_infiniband_") || strings.HasPrefix(text, "node_ethtool_") || strings.HasPrefix(text, "rdma_")
}

var metricSample = regexp.MustCompile(`^[a-z]\w*(?:\{.*| \S+(?: \d+)?)$`)

type scrape struct {
	*parser
	text expfmt.TextParser
}

// read parses each sample alone, so that it keeps its line and a damaged one costs no other.
func (s *scrape) read(text string) bool {
	if text[0] == '#' {
		return true
	}
	if !metricSample.MatchString(text) {
		return false
	}
	if !isRDMAMetric(text) && !strings.HasPrefix(text, "node_time_seconds ") && !strings.HasPrefix(text, "node_uname_info{") {
		return strings.Contains(text, "{") || counters.EventOf(strings.Fields(text)[0]) == ""
	}
	families, err := s.text.TextToMetricFamilies(strings.NewReader(text + "\n"))
	if err != nil {
		s.unread()
		return true
	}
	for name, family := range families {
		s.sample(name, family.GetMetric()[0])
	}
	return true
}

func (s *scrape) sample(name string, metric *dto.Metric) {
	labels := map[string]string{}
	for _, label := range metric.GetLabel() {
		labels[label.GetName()] = label.GetValue()
	}
	value := metric.GetUntyped().GetValue()
	port, _ := strconv.ParseUint(labels["port"], 10, 16)
	switch {
	case name == "node_time_seconds" && value > 0 && value < math.MaxUint32:
		s.time = time.UnixMilli(int64(value * 1000)).UTC()
	case name == "node_uname_info" && labels["instance"] == "":
		s.out.Host = cmp.Or(s.out.Host, labels["nodename"])
	case name == "rdma_port_info" && labels["netdev"] != "":
		s.out.Ports = append(s.out.Ports, counters.Port{Device: labels["device"], Port: int(port), Netdev: labels["netdev"]})
	}
	if labels["device"] == "" || strings.HasSuffix(name, "_info") {
		return
	}
	key := counters.Key{Device: labels["device"], Port: int(port), Name: name, Direction: labels["direction"], Queue: labels["priority"]}
	as, home := metricMeaning(name, labels)
	if home == counters.NetdevHome && labels["netdev"] != "" {
		key.Device, key.Port = labels["netdev"], 0
	}
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		if !slices.Contains([]string{"device", "port", "netdev", "direction", "priority", "instance", "job"}, label) {
			key.Set = strings.TrimPrefix(key.Set+","+label+"="+labels[label], ",")
		}
	}
	isGauge := !strings.HasSuffix(name, "_total") && !strings.HasPrefix(name, "node_ethtool_")
	r := s.reading(counters.Reading{Key: key, As: as, Home: home, Gauge: isGauge}, "0")
	if metric.TimestampMs != nil {
		r.Time = time.UnixMilli(metric.GetTimestampMs()).UTC()
	}
	if value >= 0 && value < math.MaxUint64 {
		r.Value = uint64(value)
	} else {
		r.Quality = counters.Unreadable
	}
	out := s.out
	if instance := labels["instance"]; instance != "" {
		host, _, _ := net.SplitHostPort(instance)
		out = s.all.host(cmp.Or(host, instance))
	}
	out.keep(r)
}

var (
	ethtoolSpelling = strings.NewReplacer("received", "rx", "transmitted", "tx")
	metricLabel     = regexp.MustCompile(`\{\w+\}`)
)

// metricMeaning returns the name that sysfs or ethtool has for a metric.
func metricMeaning(name string, labels map[string]string) (string, counters.Home) {
	if rest, ok := strings.CutPrefix(name, "node_ethtool_"); ok {
		rest = ethtoolSpelling.Replace(strings.TrimSuffix(rest, "_total"))
		if plain, ok := strings.CutSuffix(rest, "_nic"); ok {
			rest = plain + ".nic"
		}
		return rest, counters.NetdevHome
	}
	name = strings.TrimSuffix(name, "_total")
	if rest, ok := strings.CutPrefix(name, "node_infiniband_"); ok {
		return cmp.Or(nodeExporterNames[rest], rest), counters.RDMAHome
	}
	name = strings.TrimPrefix(strings.TrimPrefix(name, "rdma_"), "qp_")
	if pattern, ok := rdmaExporterNames[name]; ok {
		return metricLabel.ReplaceAllStringFunc(pattern, func(label string) string { return labels[strings.Trim(label, "{}")] }), counters.NetdevHome
	}
	if rest, ok := strings.CutPrefix(name, "phy_"); ok {
		return rest + "_phy", counters.NetdevHome
	}
	if rest, ok := strings.CutPrefix(name, "netdev_"); ok {
		return rest, counters.NetdevHome
	}
	return name, counters.RDMAHome
}

// nodeExporterNames holds the counters that node_exporter renames. Its counts of data are in bytes, and so are not here.
var nodeExporterNames = map[string]string{
	"duplicate_requests_packets": "duplicate_request", "implied_nak_seq_errors": "implied_nak_seq_err",
	"local_ack_timeout_errors": "local_ack_timeout_err", "out_of_buffer_drops": "out_of_buffer",
	"out_of_sequence_packets_received": "out_of_sequence", "packet_sequence_errors": "packet_seq_err",
	"rnr_nak_retry_packets_received": "rnr_nak_retry_err", "rx_icrc_encapsulated_errors": "rx_icrc_encapsulated",
	"np_cnp_packets_sent": "np_cnp_sent", "np_ecn_marked_roce_packets_received": "np_ecn_marked_roce_packets",
	"rp_cnp_packets_handled": "rp_cnp_handled", "rp_cnp_ignored_packets_received": "rp_cnp_ignored",
	"req_cqes_errors": "req_cqe_error", "req_cqes_flush_errors": "req_cqe_flush_error",
	"resp_cqes_errors": "resp_cqe_error", "resp_cqes_flush_errors": "resp_cqe_flush_error",
	"req_remote_invalid_request_errors": "req_remote_invalid_request", "resp_local_length_errors": "resp_local_length_error",
	"roce_adp_retransmits": "roce_adp_retrans", "roce_adp_retransmits_timeout": "roce_adp_retrans_to",
	"roce_slow_restart_used": "roce_slow_restart", "roce_slow_restart": "roce_slow_restart_trans", "rx_dct_connect_requests": "rx_dct_connect",
	"port_packets_received": "port_rcv_packets", "port_packets_transmitted": "port_xmit_packets", "port_errors_received": "port_rcv_errors",
	"port_discards_received": "port_rcv_discards", "port_discards_transmitted": "port_xmit_discards",
}

// rdmaExporterNames holds the ethtool counters that rdma_exporter splits into a name and labels.
var rdmaExporterNames = map[string]string{
	"roce_pfc_pause_frames":           "{direction}_prio{priority}_pause",
	"roce_pfc_pause_duration":         "{direction}_prio{priority}_pause_duration",
	"roce_pfc_pause_transitions":      "{direction}_prio{priority}_pause_transition",
	"netdev_prio_discards":            "rx_prio{priority}_discards",
	"netdev_prio_buf_discard":         "rx_prio{priority}_buf_discard",
	"netdev_prio_cong_discard":        "rx_prio{priority}_cong_discard",
	"netdev_prio_ecn_marked":          "rx_prio{priority}_marked",
	"netdev_global_pause_frames":      "{direction}_global_pause",
	"netdev_global_pause_duration":    "{direction}_global_pause_duration",
	"netdev_global_pause_transitions": "{direction}_global_pause_transition",
	"netdev_pause_storm_events":       "tx_pause_storm_{severity}_events",
	"netdev_vport_rdma_packets":       "{direction}_vport_rdma_{traffic}_packets",
	"phy_rx_err_lane":                 "rx_err_lane_{lane}_phy",
	"pcie_outbound_stalled_seconds":   "outbound_pci_stalled_wr_events",
	"pcie_outbound_stalled_percent":   "outbound_pci_stalled_wr",
	"pcie_outbound_buffer_overflow":   "outbound_pci_buffer_overflow",
	"pcie_signal_integrity":           "{direction}_pci_signal_integrity",
}
