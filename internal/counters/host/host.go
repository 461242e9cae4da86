// Package host reads the counters and settings of the machine that it runs on. It changes nothing there.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

const (
	// maxLifespan is the longest that the kernel lets hw_counters be cached.
	maxLifespan = 10 * time.Second
	// lifespanMargin covers the cache's clock, which ticks at most every 10 ms.
	lifespanMargin = 12 * time.Millisecond
)

// ErrNoDevice is returned by [Take] when it is given no names and the host has no RDMA device.
var ErrNoDevice = errors.New("this host has no RDMA device")

// target is one port to read, or a netdev with no RDMA device.
type target struct {
	device sysfs.Device
	port   sysfs.Port
}

// Take reads the counters of the named RDMA devices, ports or netdevs, or of every RDMA
// device if there are no names. root is [sysfs.Root], or a folder that stands in for it, in which
// case the kernel is asked nothing. A home that cannot be read is noted in the snapshot.
//
// It first waits out the cache in front of hw_counters (10 ms unless raised),
// so that no value is older than the call.
func Take(root string, names ...string) (*counters.Snapshot, error) {
	targets, err := choose(root, names)
	if err != nil {
		return nil, err
	}
	time.Sleep(staleness(targets))
	s := snapshot{&counters.Snapshot{Format: counters.SnapshotFormat, Version: counters.SnapshotVersion, Time: time.Now().UTC()}, root}
	s.Host, _ = os.Hostname()
	for i, t := range targets {
		firstOfDevice := i == 0 || targets[i-1].device.Name != t.device.Name
		if t.device.Dir != "" {
			s.readPort(t, firstOfDevice)
		}
		s.readNetdev(t)
		s.readBond(t.port.Netdev())
		if t.device.IsRoCE(t.port) {
			s.readSettings(t, firstOfDevice)
		}
	}
	if len(s.Sets) == 0 {
		return nil, fmt.Errorf("no counter could be read: %s", strings.Join(s.Skipped, "; "))
	}
	return s.Snapshot, nil
}

func choose(root string, names []string) ([]target, error) {
	devices, err := sysfs.Devices(root)
	if err != nil {
		return nil, err
	}
	var targets []target
	var known []string
	for _, d := range devices {
		known = append(known, d.Name)
		for _, p := range d.Ports {
			if len(names) == 0 || slices.ContainsFunc(names, target{d, p}.answersTo) {
				targets = append(targets, target{d, p})
			}
		}
	}
	for _, name := range names {
		if slices.ContainsFunc(targets, func(t target) bool { return t.answersTo(name) }) {
			continue
		}
		if _, err := os.Stat(filepath.Join(root, "class", "net", name, "ifindex")); err != nil {
			if len(known) == 0 {
				return nil, fmt.Errorf("%s is not a netdev, and %w", name, ErrNoDevice)
			}
			return nil, fmt.Errorf("%s is neither a netdev nor an RDMA device; this host has %s", name, human.List(known, len(known)))
		}
		targets = append(targets, target{port: sysfs.Port{Netdevs: []string{name}, Rate: sysfs.NetdevSpeed(root, name)}})
	}
	if len(targets) == 0 {
		return nil, ErrNoDevice
	}
	return targets, nil
}

func (t target) answersTo(name string) bool {
	only := t.device
	only.Ports = []sysfs.Port{t.port}
	_, _, found := sysfs.Find([]sysfs.Device{only}, name)
	return found
}

// staleness returns how old a value from sysfs may be.
func staleness(targets []target) time.Duration {
	var longest time.Duration
	for _, t := range targets {
		for _, dir := range []string{t.device.Dir, t.port.Dir} {
			if ms, err := readNumber(filepath.Join(dir, counters.SourceHWCounters, "lifespan")); dir != "" && err == nil && ms > 0 {
				longest = max(longest, time.Duration(min(ms, uint64(maxLifespan.Milliseconds())))*time.Millisecond+lifespanMargin)
			}
		}
	}
	return longest
}

// snapshot is a snapshot being taken.
type snapshot struct {
	*counters.Snapshot
	root string
}

var errStandIn = errors.New("not asked, since sysfs is not the running kernel's")

// skip notes why a source could not be read, unless err is nil.
func (s snapshot) skip(place, source string, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("the driver has none")
	}
	if err != nil {
		s.Skipped = append(s.Skipped, fmt.Sprintf("%s %s: %v", place, source, safefile.Cause(err)))
	}
}

func (s snapshot) readPort(t target, firstOfDevice bool) {
	name, number := t.device.Name, t.port.Number
	place := name + "/" + strconv.Itoa(number)
	read := func(source string) {
		s.skip(place, source, s.readFolder(t.port.Dir, counters.Set{Source: source, Device: name, Port: number}))
	}
	read(counters.SourceCounters)
	if firstOfDevice {
		// Most drivers keep nothing at this level, so its absence is not worth a note.
		err := s.readFolder(t.device.Dir, counters.Set{Source: counters.SourceHWCounters, Device: name})
		if !errors.Is(err, fs.ErrNotExist) {
			s.skip(name, counters.SourceHWCounters, err)
		}
	}
	read(counters.SourceHWCounters)
	if s.root != sysfs.Root {
		s.skip(place, counters.SourceNetlink, errStandIn)
		return
	}
	sets, err := netlinkSets(name, number)
	s.Sets = append(s.Sets, sets...)
	s.skip(place, counters.SourceNetlink, err)
}

// readFolder adds the set whose source names a folder under dir.
func (s snapshot) readFolder(dir string, set counters.Set) error {
	dir = filepath.Join(dir, set.Source)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	set.Values = map[string]uint64{}
	var unread []string
	for _, entry := range entries {
		if value, err := readNumber(filepath.Join(dir, entry.Name())); err != nil {
			unread = append(unread, entry.Name())
			if set.Source == counters.SourceHWCounters && entry.Name() != "lifespan" {
				set.Values[entry.Name()] = math.MaxUint64 // as drivers say it, so that a diff does not take it for absent
			}
		} else if entry.Name() != "lifespan" {
			set.Values[entry.Name()] = value
		}
	}
	if len(set.Values) > 0 {
		s.Sets = append(s.Sets, set)
	}
	if len(unread) > 0 {
		return fmt.Errorf("could not read %s", human.List(unread, 3))
	}
	return nil
}

func (s snapshot) readNetdev(t target) {
	port := counters.Port{
		Device: t.device.Name, Port: t.port.Number, Netdev: t.port.Netdev(),
		Driver: t.device.Driver, Firmware: t.device.Firmware, Rate: t.port.Rate, Addresses: t.port.Addresses(),
	}
	switch {
	case port.Netdev == "":
		s.skip(port.Device, counters.SourceEthtool, errors.New("the port has no netdev"))
	case s.root != sysfs.Root:
		s.skip(port.Netdev, counters.SourceEthtool, errStandIn)
	default:
		for _, netdev := range s.withBondMembers(port.Netdev) {
			if values, err := ethtoolValues(netdev); err != nil {
				s.skip(netdev, counters.SourceEthtool, err)
			} else {
				s.Sets = append(s.Sets, counters.Set{Source: counters.SourceEthtool, Device: netdev, Values: values})
			}
		}
		if port.Device == "" {
			port.Driver, port.Firmware = ethtoolDriver(port.Netdev)
		}
	}
	port.Device = cmp.Or(port.Device, port.Netdev)
	s.Ports = append(s.Ports, port)
}

func (s snapshot) readBond(netdev string) {
	bond := counters.Bond{Name: netdev, Members: s.withBondMembers(netdev)}
	if _, ok := scan(&bond.Mode, "%s", s.root, "class/net", netdev, "bonding/mode"); ok {
		s.Bonds = append(s.Bonds, bond)
	}
}

// withBondMembers stands a bond's members in for it: pause and drops are counted on them.
func (s snapshot) withBondMembers(netdev string) []string {
	data, _ := os.ReadFile(filepath.Join(s.root, "class", "net", netdev, "bonding", "slaves"))
	if members := strings.Fields(string(data)); len(members) > 0 {
		return members
	}
	return []string{netdev}
}

func readNumber(path string) (uint64, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(data)), 10, 64)
}
