// Package sysfs finds a host's RDMA devices, their ports and their netdevs.
//
// It only reads, and it takes the root of sysfs as an argument, so that a
// folder of plain files can stand in for the kernel's. The layout is that of
// Linux's Documentation/ABI/stable/sysfs-class-infiniband.
package sysfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Root is where Linux mounts sysfs.
const Root = "/sys"

// Device is one RDMA device. A string that could not be read is empty.
type Device struct {
	Name     string `json:"name"`
	Driver   string `json:"driver,omitempty"`
	Firmware string `json:"firmware,omitempty"`
	// NodeType is "CA" for RoCE and InfiniBand, and "RNIC" for iWARP.
	NodeType string `json:"node_type,omitempty"`
	Ports    []Port `json:"ports"`
	Dir      string `json:"-"`
}

// Port is one port of a [Device].
type Port struct {
	Number    int    `json:"number"`
	LinkLayer string `json:"link_layer,omitempty"` // "Ethernet" or "InfiniBand"
	State     string `json:"state,omitempty"`      // "ACTIVE", "DOWN" and so on
	PhysState string `json:"phys_state,omitempty"` // "LinkUp", "Disabled" and so on
	// Rate is in bits per second; 0 if unknown.
	Rate uint64 `json:"rate_bps,omitempty"`
	// Netdevs lists the port's own netdev first, then those stacked on it, such as VLANs.
	Netdevs []string `json:"netdevs,omitempty"`
	GIDs    []GID    `json:"gids,omitempty"`
	Dir     string   `json:"-"`
}

// GID is one used slot of a port's GID table.
type GID struct {
	Index int `json:"index"`
	// Address is an IPv4 address where the GID is IPv4-mapped.
	Address netip.Addr `json:"address"`
	Type    string     `json:"type,omitempty"` // "RoCE v2" or "IB/RoCE v1"
	Netdev  string     `json:"netdev,omitempty"`
}

// IsRoCE reports whether port p of the device carries RoCE, not InfiniBand or iWARP.
func (d Device) IsRoCE(p Port) bool { return p.LinkLayer == "Ethernet" && d.NodeType != "RNIC" }

// Netdev returns the port's own netdev, or "" if it has none.
func (p Port) Netdev() string {
	if len(p.Netdevs) == 0 {
		return ""
	}
	return p.Netdevs[0]
}

// Addresses returns the distinct addresses of the port's GIDs, sorted.
func (p Port) Addresses() []netip.Addr {
	var addresses []netip.Addr
	for _, gid := range p.GIDs {
		addresses = append(addresses, gid.Address)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

// Devices lists the RDMA devices under root, by name. A host without RDMA has none, and that is no error.
func Devices(root string) ([]Device, error) {
	class := filepath.Join(root, "class", "infiniband")
	entries, err := os.ReadDir(class)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("list RDMA devices: %w", err)
	}
	var devices []Device
	for _, entry := range entries {
		devices = append(devices, readDevice(root, filepath.Join(class, entry.Name())))
	}
	// Shorter names first puts mlx5_2 before mlx5_10.
	slices.SortStableFunc(devices, func(a, b Device) int { return cmp.Compare(len(a.Name), len(b.Name)) })
	return devices, nil
}

// Find returns the port that name stands for: an RDMA device ("mlx5_0", for its
// first port), a device and port ("mlx5_0/2" or "mlx5_0:2"), or one of a port's netdevs.
func Find(devices []Device, name string) (Device, Port, bool) {
	for _, d := range devices {
		for _, p := range d.Ports {
			number := strconv.Itoa(p.Number)
			if name == d.Name || name == d.Name+"/"+number || name == d.Name+":"+number || slices.Contains(p.Netdevs, name) {
				return d, p, true
			}
		}
	}
	return Device{}, Port{}, false
}

// NetdevSpeed returns a netdev's link rate in bits per second; 0 if unknown.
func NetdevSpeed(root, netdev string) uint64 {
	megabits, err := strconv.ParseUint(readText(root, "class", "net", netdev, "speed"), 10, 31)
	if err != nil {
		return 0
	}
	return megabits * 1e6
}

func readDevice(root, dir string) Device {
	d := Device{
		Name:     filepath.Base(dir),
		Firmware: readText(dir, "fw_ver"),
		NodeType: readEnum(dir, "node_type"),
		Dir:      dir,
	}
	parent := readText(dir, "parent") // only rxe has this file
	if parent != "" {
		d.Driver = "rxe"
	} else if link, err := os.Readlink(filepath.Join(dir, "device", "driver")); err == nil {
		d.Driver = filepath.Base(link)
	}
	for _, number := range numberedEntries(dir, "ports") {
		p := readPort(filepath.Join(dir, "ports", strconv.Itoa(number)), number)
		if parent != "" {
			p.Netdevs = withNetdev([]string{parent}, p.Netdevs...)
		} else if len(p.Netdevs) == 0 {
			p.Netdevs = pciNetdevs(dir, number)
		}
		// The RDMA rate is rounded to InfiniBand widths and speeds; the netdev has the true one.
		if p.Netdev() != "" {
			p.Rate = cmp.Or(NetdevSpeed(root, p.Netdev()), p.Rate)
		}
		d.Ports = append(d.Ports, p)
	}
	return d
}

func readPort(dir string, number int) Port {
	p := Port{
		Number:    number,
		LinkLayer: readText(dir, "link_layer"),
		State:     readEnum(dir, "state"),
		PhysState: readEnum(dir, "phys_state"),
		Dir:       dir,
	}
	var gigabits float64
	if _, err := fmt.Sscanf(readText(dir, "rate"), "%f Gb/sec", &gigabits); err == nil && gigabits > 0 {
		p.Rate = uint64(gigabits * 1e9)
	}
	for _, index := range numberedEntries(dir, "gids") {
		slot := strconv.Itoa(index)
		address, err := netip.ParseAddr(readText(dir, "gids", slot))
		if err != nil || address.IsUnspecified() || address == netip.MustParseAddr("fe80::") {
			continue // an unused slot
		}
		gid := GID{index, address.Unmap(), readText(dir, "gid_attrs", "types", slot), readText(dir, "gid_attrs", "ndevs", slot)}
		p.GIDs = append(p.GIDs, gid)
		p.Netdevs = withNetdev(p.Netdevs, gid.Netdev)
	}
	return p
}

// pciNetdevs returns the netdevs that share a port's PCI function. Their dev_port counts from 0.
func pciNetdevs(dir string, port int) []string {
	entries, _ := os.ReadDir(filepath.Join(dir, "device", "net"))
	var names []string
	for _, entry := range entries {
		devPort := readText(dir, "device", "net", entry.Name(), "dev_port")
		if len(entries) == 1 || devPort == "" || devPort == strconv.Itoa(port-1) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func withNetdev(names []string, more ...string) []string {
	for _, name := range more {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func numberedEntries(path ...string) []int {
	entries, _ := os.ReadDir(filepath.Join(path...))
	var numbers []int
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// readText returns "" for an attribute that is missing or that the driver refuses to show.
func readText(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(data))
}

// readEnum returns the name in an attribute such as "4: ACTIVE".
func readEnum(path ...string) string {
	text := readText(path...)
	if _, name, ok := strings.Cut(text, ": "); ok {
		return name
	}
	return text
}
