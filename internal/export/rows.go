package export

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
)

// The column names are a stored format: add columns at the end, and rename
// none. The embedded groups are exported only because reflection needs that.

// Place says where a row was seen. Host is known only in a fleet.
type Place struct {
	Point string  `parquet:"point"`
	Host  *string `parquet:"host"`
}

// Route is a row's addresses. AtSrc says whether Src is the capturing host's own, if that is known.
type Route struct {
	Src   string `parquet:"src"`
	Dst   string `parquet:"dst"`
	VNI   *int64 `parquet:"vni"`
	AtSrc *bool  `parquet:"at_src"`
}

// addresses are a capturing host's own.
type addresses []netip.Addr

func (own addresses) route(r analyze.Route) Route {
	row := Route{Src: r.Src.String(), Dst: r.Dst.String(), VNI: unlessZero(int64(r.Tunnel))}
	if len(own) > 0 {
		row.AtSrc = new(slices.Contains(own, r.Src))
	}
	return row
}

// known widens a number to the signed 64 bits that SQL subtracts without surprise.
func known[N ~int | ~int64 | ~uint8 | ~uint32 | ~uint64](m stats.Maybe[N]) *int64 {
	return pointer(stats.Maybe[int64]{Value: int64(m.Value), Known: m.Known})
}

func pointer[T any](m stats.Maybe[T]) *T {
	if !m.Known {
		return nil
	}
	return &m.Value
}

func unlessZero[T comparable](value T) *T {
	var zero T
	return pointer(stats.Maybe[T]{Value: value, Known: value != zero})
}

type connectionRow struct {
	Place
	Route
	Transport       string   `parquet:"transport"`
	SrcQP           *int64   `parquet:"src_qp"`
	DstQP           int64    `parquet:"dst_qp"`
	SrcPort         *int64   `parquet:"src_port"`
	PairedBy        *string  `parquet:"paired_by"`
	PathMTU         *int64   `parquet:"path_mtu"`
	Start           int64    `parquet:"start_ns"`
	Duration        int64    `parquet:"duration_ns"`
	Frames          int64    `parquet:"frames"`
	Bytes           int64    `parquet:"bytes"`
	Payload         int64    `parquet:"payload_bytes"`
	ResentBytes     int64    `parquet:"resent_bytes"`
	Throughput      *float64 `parquet:"throughput_bps"`
	Goodput         *float64 `parquet:"goodput_bps"`
	Sends           int64    `parquet:"sends"`
	Writes          int64    `parquet:"writes"`
	Reads           int64    `parquet:"reads"`
	Atomics         int64    `parquet:"atomics"`
	Losses          int64    `parquet:"losses"`
	Timeouts        int64    `parquet:"timeouts"`
	Reorderings     int64    `parquet:"reorderings"`
	ResentRequests  int64    `parquet:"resent_requests"`
	ResentResponses int64    `parquet:"resent_responses"`
	NAKSequence     int64    `parquet:"nak_sequence"`
	NAKRNR          int64    `parquet:"nak_rnr"`
	NAKFatal        int64    `parquet:"nak_fatal"`
	CE              int64    `parquet:"ce"`
	CNP             int64    `parquet:"cnp"`
	ICRCErrors      *int64   `parquet:"icrc_errors"`
	LatencyMin      *int64   `parquet:"ack_latency_min_ns"`
	LatencyMean     *int64   `parquet:"ack_latency_mean_ns"`
	LatencyMax      *int64   `parquet:"ack_latency_max_ns"`
	Limit           *string  `parquet:"time_limit"`
	Link            *int64   `parquet:"link_ns"`
	Recovery        *int64   `parquet:"recovery_ns"`
	RNR             *int64   `parquet:"rnr_ns"`
	Pause           *int64   `parquet:"pause_ns"`
	Window          *int64   `parquet:"window_ns"`
	Peer            *int64   `parquet:"peer_ns"`
	Paced           *int64   `parquet:"paced_ns"`
	Idle            *int64   `parquet:"idle_ns"`
	Unknown         *int64   `parquet:"unknown_ns"`
}

func connectionRowOf(at Place, own addresses, c *analyze.Connection) connectionRow {
	row := connectionRow{
		Place: at, Route: own.route(c.Route), Transport: c.Transport,
		SrcQP: known(c.SrcQP), DstQP: int64(c.DstQP), SrcPort: unlessZero(int64(c.SrcPort)),
		PairedBy: unlessZero(c.PairedBy), PathMTU: known(c.PathMTU), Start: c.Start, Duration: c.Duration,
		Frames: int64(c.Frames), Bytes: int64(c.Bytes), Payload: int64(c.Payload), ResentBytes: int64(c.ResentBytes),
		Throughput: pointer(c.Throughput), Goodput: pointer(c.Goodput),
		Sends: int64(c.Sends), Writes: int64(c.Writes), Reads: int64(c.Reads), Atomics: int64(c.Atomics),
		Losses: int64(c.Incidents[analyze.Loss]), Timeouts: int64(c.Incidents[analyze.Timeout]), Reorderings: int64(c.Incidents[analyze.Reordering]),
		ResentRequests: int64(c.ResentRequests), ResentResponses: int64(c.ResentResponses),
		NAKSequence: int64(c.NAKSequence), NAKRNR: int64(c.NAKRNR), NAKFatal: int64(c.NAKFatal), CE: int64(c.CE), CNP: int64(c.CNP),
	}
	if t := c.Time; t != nil {
		row.Limit, row.Link, row.Recovery, row.RNR, row.Pause = new(string(t.Limit)), &t.Link, &t.Recovery, &t.RNR, &t.Pause
		row.Window, row.Peer, row.Paced, row.Idle, row.Unknown = &t.Window, &t.Peer, &t.Paced, &t.Idle, &t.Unknown
	}
	if c.ICRCChecked > 0 {
		row.ICRCErrors = new(int64(c.ICRCErrors))
	}
	if l := c.ACKLatency; l.Count > 0 {
		row.LatencyMin, row.LatencyMean, row.LatencyMax = new(l.Min), new(l.Mean()), new(l.Max)
	}
	return row
}

type eventRow struct {
	Place
	Time int64   `parquet:"time_ns"`
	Kind string  `parquet:"kind"`
	Side *string `parquet:"side"`
	Route
	DestQP      int64   `parquet:"dest_qp"`
	PeerQP      *int64  `parquet:"peer_qp"`
	PSN         int64   `parquet:"psn"`
	Response    bool    `parquet:"response"`
	Packets     int64   `parquet:"packets"`
	NAKs        int64   `parquet:"naks"`
	Resent      int64   `parquet:"resent"`
	ResentBytes int64   `parquet:"resent_bytes"`
	ToNAK       *int64  `parquet:"to_nak_ns"`
	ToRecover   *int64  `parquet:"to_recover_ns"`
	Wait        *int64  `parquet:"wait_ns"`
	File        *string `parquet:"file"`
	Frame       *int64  `parquet:"frame"`
}

func eventRowOf(at Place, own addresses, e *analyze.Event, c analyze.Capture) eventRow {
	row := eventRow{
		Place: at, Time: e.Time, Kind: string(e.Kind), Side: unlessZero(string(e.Side)), Route: own.route(e.Route),
		DestQP: int64(e.DestQP), PeerQP: known(e.PeerQP), PSN: int64(e.PSN), Response: e.Response,
		Packets: int64(e.Packets), NAKs: int64(e.NAKs), Resent: int64(e.Resent), ResentBytes: int64(e.ResentBytes),
		ToNAK: known(e.ToNAK), ToRecover: known(e.ToRecover), Wait: known(e.Wait),
	}
	f := e.Frames
	if ref := cmp.Or(f.Packet, f.Gap, f.NAK, f.Resend, f.Proof); ref.Number > 0 && uint(ref.Input) < uint(len(c.Inputs)) {
		row.File, row.Frame = &c.Inputs[ref.Input].Name, new(int64(ref.Number))
	}
	return row
}

type timelineRow struct {
	Place
	Time    int64  `parquet:"time_ns"`
	Step    int64  `parquet:"step_ns"`
	Bytes   *int64 `parquet:"bytes"`
	CE      *int64 `parquet:"ce"`
	CNP     *int64 `parquet:"cnp"`
	NAK     *int64 `parquet:"nak"`
	Resends *int64 `parquet:"resends"`
	XOFF    *int64 `parquet:"xoff"`
	Paused  *int64 `parquet:"paused_ns"`
}

func timelineRowOf(at Place, t *analyze.Timeline, i int) timelineRow {
	of := func(series []uint64) *int64 {
		if i >= len(series) {
			return nil
		}
		return new(int64(series[i]))
	}
	return timelineRow{at, t.Start + int64(i)*t.Step, t.Step, of(t.Bytes), of(t.CE), of(t.CNP), of(t.NAK), of(t.Resends), of(t.XOFF), of(t.Paused)}
}

type counterRow struct {
	Place
	Device    string   `parquet:"device"`
	Port      *int64   `parquet:"port"`
	Queue     *string  `parquet:"queue"`
	Direction *string  `parquet:"direction"`
	Set       *string  `parquet:"counter_set"`
	Name      string   `parquet:"name"`
	Group     *string  `parquet:"category"`
	Meaning   *string  `parquet:"meaning"`
	State     string   `parquet:"state"`
	Before    *uint64  `parquet:"before"`
	After     *uint64  `parquet:"after"`
	Delta     *uint64  `parquet:"delta"`
	Interval  *int64   `parquet:"interval_ns"`
	PerSecond *float64 `parquet:"per_second"`
	Observed  *uint64  `parquet:"observed"`
	Verdict   *string  `parquet:"verdict"`
}

func counterRowOf(at Place, r counters.Row) counterRow {
	return counterRow{
		Place: at, Device: r.Device, Port: unlessZero(int64(r.Port)), Queue: unlessZero(r.Queue), Direction: unlessZero(r.Direction), Set: unlessZero(r.Set),
		Name: r.Name, Group: unlessZero(string(r.Group)), Meaning: unlessZero(r.Meaning), State: string(r.State),
		Before: pointer(r.Before), After: pointer(r.After), Delta: pointer(r.Delta),
		Interval: known(r.Interval), PerSecond: pointer(r.PerSecond), Observed: pointer(r.Observed), Verdict: unlessZero(string(r.Verdict)),
	}
}

type findingRow struct {
	ID       string  `parquet:"id"`
	Severity string  `parquet:"severity"`
	Point    *string `parquet:"point"`
	Hosts    *string `parquet:"hosts"`
	Count    int64   `parquet:"count"`
	Summary  string  `parquet:"summary"`
	Filter   *string `parquet:"wireshark_filter"`
	Next     string  `parquet:"next"`
	Culprit  *string `parquet:"culprit"`
}

func findingRowOf(f finding.Finding) findingRow {
	return findingRow{
		f.ID, string(f.Severity), unlessZero(f.Point), unlessZero(strings.Join(f.Hosts, " ")),
		int64(f.Count), f.Summary, unlessZero(f.Evidence.Filter), f.Next, unlessZero(f.Culprit),
	}
}

// Counts are a fleet's, in which what both ends saw counts once.
type Counts struct {
	Frames     int64 `parquet:"frames"`
	Bytes      int64 `parquet:"bytes"`
	Losses     int64 `parquet:"losses"`
	Timeouts   int64 `parquet:"timeouts"`
	Unanswered int64 `parquet:"unanswered"`
	Corrupted  int64 `parquet:"corrupted"`
	Resends    int64 `parquet:"resends"`
	Marks      int64 `parquet:"marks"`
	CNPs       int64 `parquet:"cnps"`
}

func countsOf(c fleet.Counts) Counts {
	return Counts{
		int64(c.Frames), int64(c.Bytes), int64(c.Losses), int64(c.Timeouts), int64(c.Unanswered),
		int64(c.Corrupted), int64(c.Resends), int64(c.Marks), int64(c.CNPs),
	}
}

type hostRow struct {
	Host      string `parquet:"host"`
	Addresses string `parquet:"addresses"`
	Reports   int64  `parquet:"reports"`
	Peers     int64  `parquet:"peers"`
	BadPeers  int64  `parquet:"bad_peers"`
	Counts
	XOFF     *int64 `parquet:"xoff"`
	XOFFSent *int64 `parquet:"xoff_sent"`
	Paused   *int64 `parquet:"paused_ns"`
}

func hostRowOf(h fleet.Host) hostRow {
	var own []string
	for _, a := range h.Addresses {
		own = append(own, a.String())
	}
	return hostRow{
		h.Name, strings.Join(own, " "), int64(h.Reports), int64(h.Peers), int64(h.BadPeers),
		countsOf(h.Sent.Plus(h.Received)), known(h.XOFF), known(h.XOFFSent), known(h.Paused),
	}
}

type pairRow struct {
	From   string `parquet:"from_host"`
	To     string `parquet:"to_host"`
	SeenAt string `parquet:"seen_at"`
	Counts
	XOFF *int64 `parquet:"xoff"`
}
