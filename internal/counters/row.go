package counters

import (
	"net/netip"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/settings"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// State says how a row's delta was found, or why it has none.
type State string

// The states. Only the first two have a delta.
const (
	Counted     State = "counted"
	Wrapped     State = "wrapped"
	Reset       State = "reset"
	Gauge       State = "gauge"
	RoundedOff  State = "rounded"
	NotReadable State = "unreadable"
	Saturated   State = "saturated"
	OnlyBefore  State = "only-before"
	OnlyAfter   State = "only-after"
	// Unpaired is for lists with no device's name, when the two dumps do not hold as many.
	Unpaired State = "unpaired"
	// NotCounted is for zeros that the driver prints without asking the card.
	NotCounted State = "not-counted"
	// SinceBoot is for a counter that was read once.
	SinceBoot State = "since-boot"
)

// Verdict says how a delta compares with the packets.
type Verdict string

// The verdicts.
const (
	Agrees    Verdict = "agrees"
	SawLess   Verdict = "capture-saw-less"
	SawMore   Verdict = "capture-saw-more" // which the windows' difference can explain
	Disagrees Verdict = "disagrees"
	NotSeen   Verdict = "cannot-be-seen"
)

// Row is one counter in two dumps.
type Row struct {
	Point string `json:"point"`
	Key
	Group   Group  `json:"group"`
	Event   Event  `json:"event,omitempty"`
	Meaning string `json:"meaning,omitempty"`
	// Role is the part that the counting device plays in what is counted.
	Role string `json:"role,omitempty"`
	// Priority is the priority or traffic class in the counter's name.
	Priority stats.Maybe[uint8] `json:"priority,omitzero"`

	Before stats.Maybe[uint64] `json:"before"`
	After  stats.Maybe[uint64] `json:"after"`
	// Delta is in the counter's own unit. Bytes is set where that is four bytes.
	Delta stats.Maybe[uint64] `json:"delta"`
	Bytes stats.Maybe[uint64] `json:"bytes,omitzero"`
	State State               `json:"state"`
	// Interval is the time between the two readings.
	Interval  stats.Maybe[int64]   `json:"interval_ns"`
	PerSecond stats.Maybe[float64] `json:"per_second"`

	// Observed is what the packets show of the same event, and Why explains a Verdict that needs it.
	Observed stats.Maybe[uint64] `json:"observed"`
	Verdict  Verdict             `json:"verdict,omitempty"`
	Why      string              `json:"why,omitempty"`

	// As is the usual name of what it counts, in lower case.
	As string `json:"-"`
	// File and Line say where the later reading stands.
	File string `json:"-"`
	Line int    `json:"-"`
}

// CountsOverruns reports whether a sniffer's overruns raise the counter too, as they do mlx5's out_of_buffer.
func (r Row) CountsOverruns() bool { return r.As == "out_of_buffer" }

// Rise is the delta, or what rounded values show of it.
func (r Row) Rise() uint64 {
	if r.State == RoundedOff && r.After.Value > r.Before.Value {
		return r.After.Value - r.Before.Value
	}
	return r.Delta.Value
}

// Moved reports whether the counter is known to have risen.
func (r Row) Moved() bool { return r.Delta.Value > 0 }

// Evidence writes the row as a finding quotes it: "b mlx5_0 out_of_sequence +18".
func (r Row) Evidence() string {
	change := "+" + human.Number(r.Delta.Value)
	if r.State == SinceBoot {
		change = human.Number(r.After.Value) + " since boot"
	} else if r.State == Gauge {
		change = "now " + human.Number(r.After.Value)
	} else if !r.Delta.Known {
		change = r.Before.Text(human.Number) + " -> " + r.After.Text(human.Number)
	}
	return words(r.Point, r.Place(), r.Label(), change)
}

// Party is one host or switch whose counters were read.
type Party struct {
	// Point is the name that was given, else the dumps' host name; it may be empty.
	Point string   `json:"point"`
	Host  string   `json:"host,omitempty"`
	Files []string `json:"files"`
	// Switch says that the dumps are in a switch's formats.
	Switch bool   `json:"switch"`
	Ports  []Port `json:"ports,omitempty"`
	// Start is the time of the first dump, if a snapshot recorded it.
	Start    time.Time          `json:"start,omitzero"`
	Interval stats.Maybe[int64] `json:"interval_ns"`
	// Swapped says that the second dump is dated before the first.
	Swapped bool `json:"swapped,omitempty"`
	// Reordered says that the undated dumps were put in the order in which their counters rise, against their names.
	Reordered bool `json:"reordered,omitempty"`
	// Stored says that the dumps came out of the capture file.
	Stored bool `json:"stored_in_capture,omitempty"`
	// Addresses are the party's in the capture, and FoundBy says how that is known.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	FoundBy   string       `json:"addresses_found_by,omitempty"`
	Notes     []string     `json:"notes,omitempty"`
	// Bonds are those that its dumps describe.
	Bonds []Bond `json:"bonds,omitempty"`
	// Drops is the switch's log of dropped packets.
	Drops []Drop `json:"drops,omitempty"`
	// Unread counts the lines among the counters that could not be read.
	Unread int `json:"unread_lines,omitempty"`
	// Missing lists the other hosts of its files that did not answer, or that only one of the files holds.
	Missing []string `json:"missing_hosts,omitempty"`
	// Settings are those of its latest snapshot.
	Settings []settings.Setting `json:"-"`
	// Rows are listed apart in a report, all parties' together.
	Rows []Row `json:"-"`
}

// Name is what a sentence calls the party.
func (p *Party) Name() string {
	switch {
	case p.Point != "":
		return p.Point
	case p.Host != "":
		return p.Host
	case len(p.Addresses) > 0:
		return p.Addresses[0].String()
	case p.Switch:
		return "the switch"
	}
	return "the host"
}
