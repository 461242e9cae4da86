// Package fleet merges the reports of many hosts into one picture of a fabric.
// It records facts and weighs them; the findings are package rules'.
package fleet

import (
	"net/netip"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Origin says where one report was made.
type Origin struct {
	Host   string `json:"host"`
	Device string `json:"device,omitempty"`
	// Addresses are the device's own.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Captures are the files that were analysed, as paths on that host.
	Captures []string `json:"captures,omitempty"`
	// Failure says why the report holds no analysis.
	Failure string `json:"failure,omitempty"`
}

// Name is the host, with the device if there is one.
func (o Origin) Name() string {
	if o.Device == "" {
		return o.Host
	}
	return o.Host + "/" + o.Device
}

// Result is the merged picture.
type Result struct {
	// Reports were merged, Missing stand for hosts or devices that gave no
	// analysis, Duplicates repeat another report, and Unreadable are not reports.
	Reports    []Source  `json:"reports"`
	Missing    []Source  `json:"missing"`
	Duplicates []Skipped `json:"duplicates"`
	Unreadable []Skipped `json:"unreadable"`
	// Inconclusive reports were merged, but could not have shown every fault, and say why.
	Inconclusive []Skipped `json:"inconclusive"`
	// Unread are captures and archives in the folders, from which no report is known to come.
	Unread []Skipped `json:"unread,omitempty"`
	// HeadersOnly counts the reports whose frames were mostly too short to check for corruption.
	HeadersOnly int `json:"headers_only_reports"`

	// Totals count each packet and event once, however many reports saw it.
	Totals Counts `json:"totals"`
	// Hosts and Pairs hold the worst first, by RankedBy. Pairs is bounded.
	RankedBy     Measure `json:"ranked_by"`
	Hosts        []Host  `json:"hosts"`
	Pairs        []Pair  `json:"pairs"`
	OmittedPairs int     `json:"omitted_pairs"`
	// OmittedFlows were cut from their reports, or came past the merge's own limit.
	OmittedFlows uint64 `json:"omitted_flows"`
	Matrix       Matrix `json:"matrix"`

	Suspects []Suspect    `json:"suspects"`
	Incast   []Incast     `json:"incast"`
	Markings []OddMarking `json:"odd_markings"`
	CNP      Balance      `json:"cnp_balance"`
	// Next is the command to run next; nil if there is nothing to look into.
	Next *Next `json:"next"`

	// Collectives holds what each report, by its file, shows of a collective, without the single steps.
	Collectives map[string]*analyze.Collective `json:"-"`
	// Paths gives, for some reports, the file that was opened in their place.
	Paths map[string]string `json:"-"`
	// Causes are the reports' own findings, by ID.
	Causes []Cause `json:"-"`
}

// Source is one report that was read.
type Source struct {
	File string `json:"file"`
	Origin
	// Counted names the hosts and switches whose counters its findings quote.
	Counted counters.StoredNames `json:"-"`
}

// Skipped is a file that does not count in full.
type Skipped struct {
	File string `json:"file"`
	Why  string `json:"why"`
}

// Counts say what befell some traffic.
type Counts struct {
	Frames uint64 `json:"frames"`
	Bytes  uint64 `json:"bytes"`
	// Losses, Timeouts, Unanswered and Corrupted are events; see [Counts.Faults].
	// Unanswered covers dead paths and MTU black holes.
	Losses     uint64 `json:"losses"`
	Timeouts   uint64 `json:"timeouts"`
	Unanswered uint64 `json:"unanswered"`
	Corrupted  uint64 `json:"corrupted"`
	// Resends are packets sent again, Marks packets marked CE, and CNPs the answers to those.
	Resends uint64 `json:"resends"`
	Marks   uint64 `json:"marks"`
	CNPs    uint64 `json:"cnps"`
}

// Faults counts the events in which the network failed to deliver a packet whole.
func (c Counts) Faults() uint64 { return c.Losses + c.Timeouts + c.Unanswered + c.Corrupted }

// Host is one machine, or one address that no report claims.
type Host struct {
	Name      string       `json:"name"`
	Addresses []netip.Addr `json:"addresses"`
	// Reports counts its own. With none, it is known only from its peers' side.
	Reports  int    `json:"reports"`
	Sent     Counts `json:"sent"`
	Received Counts `json:"received"`
	// Peers counts the hosts it exchanged frames with, and BadPeers those with a fault either way.
	Peers    int `json:"peers"`
	BadPeers int `json:"bad_peers"`
	// XOFF counts the pause frames on its links, XOFFSent those that it sent
	// itself, and Paused is the longest that one priority was held in all.
	XOFF     stats.Maybe[uint64] `json:"xoff"`
	XOFFSent stats.Maybe[uint64] `json:"xoff_sent"`
	Paused   stats.Maybe[int64]  `json:"paused_ns"`
}

// Pair is everything that one host sent to another.
type Pair struct {
	From string `json:"from"`
	To   string `json:"to"`
	Counts
	// XOFF counts the pause frames that held this way: those that From
	// received and those that To sent. It is unknown if neither reported.
	XOFF stats.Maybe[uint64] `json:"xoff"`
	// SeenAt is "both ends", "sender", "receiver" or "elsewhere".
	SeenAt string `json:"seen_at"`
}

// Matrix is the host-by-host view of the worst hosts and their worst peers.
type Matrix struct {
	// Hosts names the rows (senders) and the columns (receivers), in natural order.
	Hosts        []string `json:"hosts"`
	OmittedHosts int      `json:"omitted_hosts"`
	// Cells has the pairs among them that carried traffic. For any other, nothing was seen.
	Cells []Pair `json:"cells"`
}

// Suspect is a host that several bad pairs have in common.
type Suspect struct {
	Host string `json:"host"`
	// Doubt says why the faults cannot be put down to it. It is empty if they can.
	Doubt string `json:"doubt,omitempty"`
	// Device is set if nearly all the faults lie on one of its devices.
	Device   string   `json:"device,omitempty"`
	BadPeers []string `json:"bad_peers"`
	Peers    int      `json:"peers"`
	Sent     Counts   `json:"sent"`
	Received Counts   `json:"received"`
	// Rest is the traffic that touches no suspect.
	Rest    Counts   `json:"rest"`
	Reports []string `json:"reports"`
}

// Incast is a congested port that many send to, and that receives far more than the others do.
type Incast struct {
	Host string `json:"host"`
	// Address is the one sent to, and Device the one that has it, if that is known.
	Address  netip.Addr `json:"address"`
	Device   string     `json:"device,omitempty"`
	Senders  []string   `json:"senders"`
	Received Counts     `json:"received"`
	// UsualBytes is the median that the other reporting addresses received.
	UsualBytes uint64   `json:"usual_bytes"`
	XOFFSent   uint64   `json:"xoff_sent"`
	Reports    []string `json:"reports"`
}

// OddMarking is a marking that a few hosts use, where most use another.
type OddMarking struct {
	// Field is "data DSCP", "data PCP", "data ECN" or "CNP DSCP".
	Field      string   `json:"field"`
	Value      string   `json:"value"`
	Hosts      []string `json:"hosts"`
	Devices    []string `json:"devices"`
	Usual      string   `json:"usual"`
	UsualHosts int      `json:"usual_hosts"`
	// AtSender is false if it was seen only further on, where a switch may have set it.
	AtSender bool     `json:"at_sender"`
	Reports  []string `json:"reports"`
}

// Balance follows CNPs across the fabric. Marks, Sent and Arrived cover only
// the flows that both ends captured at the same time.
type Balance struct {
	// Flows counts those with marks or CNPs, and Covered the ones that can be balanced.
	Flows   int    `json:"flows"`
	Covered int    `json:"covered_flows"`
	Marks   uint64 `json:"marks"`
	Sent    uint64 `json:"sent"`
	Arrived uint64 `json:"arrived"`
	// Short lists the pairs that lost most of their CNPs, worst first. It is bounded.
	Short      []Shortfall `json:"short"`
	ShortPairs int         `json:"short_pairs"`
}

// Shortfall is a pair whose CNPs left To and mostly did not reach From.
type Shortfall struct {
	From    string   `json:"from"`
	To      string   `json:"to"`
	Sent    uint64   `json:"sent"`
	Arrived uint64   `json:"arrived"`
	Reports []string `json:"reports"`
}

// Next is what to run next. Fetch first brings the captures from their hosts, where that is needed.
type Next struct {
	Why     string   `json:"why"`
	Fetch   []string `json:"fetch,omitempty"`
	Command string   `json:"command"`
}

// Cause gathers the reports' findings of one ID. Harmless ones count only where none is worse.
type Cause struct {
	// Worst is the one that happened most often, and WorstAt the report that holds it.
	Worst   finding.Finding
	WorstAt Source
	// Cases counts the distinct pairs and devices affected, and Count how often it happened to them.
	Cases int
	Count uint64
	// Hosts holds the most affected first.
	Hosts   []string
	Reports []string
}

// Measure is what hosts and pairs are ranked by.
type Measure string

// The measures. Ties fall to the others, in this order.
const (
	ByLoss    Measure = "loss"
	ByResends Measure = "resends"
	ByMarks   Measure = "marks"
	ByPause   Measure = "pause"
)

// Measures lists every measure.
func Measures() []Measure { return []Measure{ByLoss, ByResends, ByMarks, ByPause} }
