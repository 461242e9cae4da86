package host

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

// roceOverhead is what the kernel takes off a netdev's MTU for RoCE's headers (iboe_get_mtu in include/rdma/ib_addr.h).
const roceOverhead = 96

// portSettings gathers those of one RoCE port. Most exist on some drivers only, so one that is absent is not noted.
type portSettings struct {
	snapshot
	target
}

func (s snapshot) readSettings(t target, firstOfDevice bool) {
	p := portSettings{s, t}
	if firstOfDevice {
		p.readBus()
	}
	p.readPort()
	for _, netdev := range s.withBondMembers(t.port.Netdev()) {
		if netdev != "" {
			p.readNetdev(netdev)
		}
	}
}

// add keeps a setting of the port, unless it names another device. from is where the kernel keeps it.
func (p portSettings) add(s settings.Setting, from string) {
	if s.Device == "" {
		s.Device, s.Port = p.device.Name, p.port.Number
	}
	s.Quote = strings.Replace(from, p.root, sysfs.Root, 1)
	p.Settings = append(p.Settings, s)
}

// scan reads one value from a file, and returns the file's path if it could.
func scan(value any, format string, path ...string) (string, bool) {
	data, _ := os.ReadFile(filepath.Join(path...))
	_, err := fmt.Sscanf(string(data), format, value)
	return filepath.Join(path...), err == nil
}

func (p portSettings) readPort() {
	number := strconv.Itoa(p.port.Number)
	if p.port.State != "" {
		state := "down"
		if p.port.State == "ACTIVE" {
			state = "up"
		}
		p.add(settings.Setting{Name: settings.State, Text: state}, filepath.Join(p.port.Dir, "state"))
	}
	for _, gid := range p.port.GIDs {
		if version, ok := map[string]int{"IB/RoCE v1": 1, "RoCE v2": 2}[gid.Type]; ok {
			p.add(settings.Setting{Name: settings.GID, Key: gid.Index, Values: []int{version}, Text: gid.Address.String()},
				filepath.Join(p.port.Dir, "gids", strconv.Itoa(gid.Index)))
		}
	}
	var n int
	if from, ok := scan(&n, "Global tclass=%d", p.device.Dir, "tc", number, "traffic_class"); ok && n >= 0 {
		p.add(settings.Setting{Name: settings.TrafficClass, Values: []int{n}}, from)
	}
	// The folder exists only once someone has made it.
	if from, ok := scan(&n, "%d", p.root, "kernel/config/rdma_cm", p.device.Name, "ports", number, "default_roce_tos"); ok {
		p.add(settings.Setting{Name: settings.CMToS, Values: []int{n}}, from)
	}
	netdev := p.port.Netdev()
	if netdev == "" {
		return
	}
	p.add(settings.Setting{Name: settings.Netdev, Text: netdev}, filepath.Join(p.port.Dir, "gid_attrs", "ndevs"))
	if from, ok := scan(&n, "%d", p.root, "class/net", netdev, "mtu"); ok {
		mtu := 4096
		for mtu > 256 && mtu > n-roceOverhead {
			mtu /= 2
		}
		p.add(settings.Setting{Name: settings.MTU, Values: []int{mtu}}, from)
	}
}

func (p portSettings) readBus() {
	for _, link := range []struct {
		name  settings.Name
		file  string
		scale float64
	}{{settings.PCIeWidth, "link_width", 1}, {settings.PCIeSpeed, "link_speed", 1000}} {
		var now, most float64
		from, _ := scan(&now, "%f", p.device.Dir, "device", "current_"+link.file)
		// A virtual function has no link of its own, and shows 0 or "Unknown".
		if _, ok := scan(&most, "%f", p.device.Dir, "device", "max_"+link.file); ok && now > 0 {
			p.add(settings.Setting{Device: p.device.Name, Name: link.name, Values: []int{int(now * link.scale), int(most * link.scale)}}, from)
		}
	}
}

func (p portSettings) readNetdev(netdev string) {
	read := func(name settings.Name, priority int, file string) {
		var n int
		if from, ok := scan(&n, "%d", p.root, "class/net", netdev, "ecn", file); ok {
			p.add(settings.Setting{Device: netdev, Name: name, Key: priority, Values: []int{n}}, from)
		}
	}
	for priority := range 8 {
		read(settings.Notify, priority, "roce_np/enable/"+strconv.Itoa(priority))
		read(settings.React, priority, "roce_rp/enable/"+strconv.Itoa(priority))
	}
	read(settings.CNPDSCP, 0, "roce_np/cnp_dscp")
	if p.root != sysfs.Root {
		return
	}
	for _, s := range dcbSettings(netdev, p.device.Driver == "mlx5_core") {
		s.Device = netdev
		p.add(s, "DCB netlink")
	}
	if on, ok := globalPause(netdev); ok {
		p.add(settings.Setting{Device: netdev, Name: settings.GlobalPause, Values: []int{on}}, "ethtool's pause parameters")
	}
}
