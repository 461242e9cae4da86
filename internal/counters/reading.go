// Package counters gives NIC and switch counters a meaning, and works out how far they moved.
//
// Package host takes a [Snapshot] of the running machine, package formats turns
// saved text into a [Dump], [Diff] makes rows of two dumps, and package
// reconcile sets those rows beside a capture.
package counters

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// Key tells one counter of a host or switch from all its others.
type Key struct {
	// Device is an RDMA device, a netdev or a switch port; empty if the dump does not say.
	Device string `json:"device"`
	Port   int    `json:"port,omitempty"` // of an RDMA device, from 1
	Queue  string `json:"queue,omitempty"`
	// Direction is "rx" or "tx" where the name alone does not say.
	Direction string `json:"direction,omitempty"`
	// Set names a group of counters kept apart from the port's own, such as those bound to some QPs.
	Set  string `json:"set,omitempty"`
	Name string `json:"name"`
	// Repeat counts the earlier counters in the dump that nothing else tells from this one.
	Repeat int `json:"repeat,omitempty"`
}

// Place names where the counter is kept, as in "mlx5_0/2" or "Ethernet0 UC3".
func (k Key) Place() string {
	device := k.Device
	if k.Port > 1 && device == "" {
		device = "port " + strconv.Itoa(k.Port)
	} else if k.Port > 1 {
		device += "/" + strconv.Itoa(k.Port)
	}
	queue, repeat := k.Queue, ""
	if _, err := strconv.Atoi(queue); err == nil {
		queue = "queue " + queue
	}
	if k.Repeat > 0 {
		repeat = "#" + strconv.Itoa(k.Repeat+1)
	}
	return words(device, queue, k.Set, repeat)
}

// Label is the counter's name, with its direction where that is kept apart.
func (k Key) Label() string { return words(k.Direction, k.Name) }

// words joins the parts that are not empty.
func words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// Home is the kind of thing that keeps a counter. Some names mean one thing in one home and another elsewhere.
type Home uint8

// The homes.
const (
	AnyHome Home = iota // a bare list does not say
	RDMAHome
	NetdevHome
	SwitchHome
)

// Quality says how far a value can be trusted.
type Quality uint8

// The qualities.
const (
	Exact      Quality = iota
	Low32              // only the low 32 bits were printed
	Rounded            // such as "56.52 MB"
	Unreadable         // such as "N/A"
)

// Reading is one counter's value in one dump.
type Reading struct {
	Key
	// As is the name under which its meaning is found, where a format spells it in a way of its own.
	As      string
	Value   uint64
	Quality Quality
	// Gauge says that the format knows it for a level.
	Gauge bool
	// Relative says that the value is the change since the tool last ran.
	Relative bool
	Home     Home
	Line     int       // in the file; 0 in a snapshot
	Time     time.Time // zero if the dump does not say
	// Age is the time since the counter was zeroed, and Cleared the switch's own words for when that was.
	Age     time.Duration
	Cleared string
	// Sparse names its table, if that leaves out the counters that are zero.
	Sparse string
}

// Bond is a set of ports that act as one.
type Bond struct {
	// Name is the bond's netdev or RDMA device.
	Name string `json:"name"`
	// Mode is the kernel's name for how it spreads traffic; empty if the dump does not say.
	Mode string `json:"mode,omitempty"`
	// Members are its ports, as [Key.Place] names them.
	Members []string `json:"members"`
}

// Drop is a row of a switch's log of dropped packets.
type Drop struct {
	// Reason is the switch's own words.
	Reason string `json:"reason"`
	// In is the port that the packets came in at.
	In string `json:"in_port,omitempty"`
	// Src is the packets' source; not valid if the row does not say.
	Src netip.AddrPort `json:"src,omitzero"`
	// Dst is their destination.
	Dst netip.AddrPort `json:"dst,omitzero"`
	// Count is the number of packets.
	Count uint64 `json:"count"`
	// When is the row's time, as the switch wrote it.
	When string `json:"when,omitempty"`
	// File is the input that holds the row.
	File string `json:"file"`
	// Line is the row's line there.
	Line int `json:"line"`
}

// Port describes one RDMA port, or a netdev that has none.
type Port struct {
	Device    string       `json:"device"`
	Port      int          `json:"port,omitempty"`
	Netdev    string       `json:"netdev,omitempty"`
	Driver    string       `json:"driver,omitempty"`
	Firmware  string       `json:"firmware,omitempty"`
	Rate      uint64       `json:"rate_bps,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

// Dump is what one file says of one host or switch.
type Dump struct {
	File string
	Host string // empty if the file does not say
	// Recorded is true of a snapshot, whose host name and time were read and not inferred.
	Recorded bool
	Ports    []Port
	Readings []Reading // no two have the same Key
	// Earlier has the first reading of each counter that the file holds more than once.
	Earlier []Reading
	// Sparse names the tables, empty ones too, in which a counter that is left out is zero.
	Sparse []string
	Bonds  []Bond
	Drops  []Drop
	// Settings are those that a snapshot recorded.
	Settings []settings.Setting
	// Unread counts the lines among the counters that gave none, and Failed the runs of ethtool that failed.
	Unread, Failed int
	// Unterminated says that the last reading ends the file with no line break, and so may be cut short.
	Unterminated bool
	// Silent lists the hosts that the file says did not answer.
	Silent []string
	Notes  []string // what was skipped or assumed
}

// Known reports whether the dump holds anything whose meaning is known.
func (d *Dump) Known() bool {
	return len(d.Drops)+len(d.Sparse) > 0 || slices.ContainsFunc(d.Readings, func(r Reading) bool {
		_, ok := lookup(r.Key, r.As, r.Home)
		return ok
	})
}

// LinkStates is the sparse table of the switch ports whose link is down.
const LinkStates = "link states"

// Kernel is the device of the counters that belong to the host's own network stack.
const Kernel = "kernel"
