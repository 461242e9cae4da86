package counters

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// What the "format" and "version" fields of a snapshot hold.
const (
	SnapshotFormat  = "roce-pcap-counters"
	SnapshotVersion = 1
)

// The names under which a capture file holds the snapshots taken around it.
const (
	AttachmentBefore = "counters.before"
	AttachmentAfter  = "counters.after"
)

// The sources of a [Set].
const (
	SourceCounters   = "counters"
	SourceHWCounters = "hw_counters"
	SourceEthtool    = "ethtool"
	SourceNetlink    = "netlink"
)

// Snapshot is the stored form of one host's counters at one moment.
// Fields may be added; any other change needs a new version.
type Snapshot struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Host    string    `json:"host"`
	Ports   []Port    `json:"ports"`
	Sets    []Set     `json:"sets"`
	// Bonds are those under the ports.
	Bonds []Bond `json:"bonds,omitempty"`
	// Settings are those that the kernel offers.
	Settings []settings.Setting `json:"settings,omitempty"`
	// Skipped says which homes could not be read, and why.
	Skipped []string `json:"skipped,omitempty"`
}

// Set is the counters that one source gave for one device or port.
type Set struct {
	Source string `json:"source"`
	Device string `json:"device"`
	Port   int    `json:"port,omitempty"`
	// ID is the kernel's number for a set bound to QPs; nil for the port's own counters.
	ID         *uint32           `json:"id,omitempty"`
	QueuePairs []uint32          `json:"qps,omitempty"`
	Values     map[string]uint64 `json:"values"`
}

// JSON returns the snapshot as it is stored.
func (s *Snapshot) JSON() ([]byte, error) {
	data, err := json.MarshalIndent(s, "", "  ")
	return append(data, '\n'), err
}

// ParseSnapshot reads what [Snapshot.JSON] wrote, in this release or an earlier one.
func ParseSnapshot(data []byte) (*Snapshot, error) {
	var s Snapshot
	err := json.Unmarshal(data, &s)
	switch {
	case s.Version > SnapshotVersion:
		return nil, fmt.Errorf("the snapshot is of version %d and this roce-pcap reads up to %d: use a newer release", s.Version, SnapshotVersion)
	case err != nil:
		return nil, fmt.Errorf("damaged snapshot: %w", err)
	case s.Format != SnapshotFormat || s.Version < 1:
		return nil, fmt.Errorf("damaged snapshot: it lacks the format %q or a version", SnapshotFormat)
	}
	return &s, nil
}

// BoundSet is the [Key.Set] of the counters bound to some QPs, as the rdma tool names it.
func BoundSet(id string) string { return "cntn " + id }

// Dump flattens the snapshot. Where sysfs and netlink hold the same counter, the later set's value stands.
func (s *Snapshot) Dump() Dump {
	d := Dump{Host: s.Host, Recorded: true, Ports: s.Ports, Bonds: s.Bonds, Settings: slices.Clone(s.Settings)}
	for i := range d.Settings {
		d.Settings[i].Host = s.Host
	}
	index := map[Key]int{}
	for _, set := range s.Sets {
		r := Reading{Key: Key{Device: set.Device, Port: set.Port}, Home: RDMAHome, Time: s.Time}
		if set.Source == SourceEthtool {
			r.Home = NetdevHome
		}
		if set.ID != nil {
			r.Set = BoundSet(fmt.Sprint(*set.ID))
		}
		for _, name := range slices.Sorted(maps.Keys(set.Values)) {
			r.Name, r.Value, r.Quality = name, set.Values[name], Exact
			if r.Value == math.MaxUint64 { // how drivers say that a read failed
				r.Quality = Unreadable
			}
			if i, seen := index[r.Key]; seen {
				d.Readings[i] = r
				continue
			}
			index[r.Key] = len(d.Readings)
			d.Readings = append(d.Readings, r)
		}
	}
	return d
}
