package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

// Device is an RDMA port or a netdev, and whether this build and this user can capture RoCE there.
type Device struct {
	Name   string `json:"name"` // as Open takes it
	Kind   string `json:"kind"` // "rdma" or "netdev"
	RDMA   string `json:"rdma,omitempty"`
	Netdev string `json:"netdev,omitempty"`
	Driver string `json:"driver,omitempty"`
	// Firmware is an RDMA device's version of it.
	Firmware string `json:"firmware,omitempty"`
	State    string `json:"state,omitempty"`
	// Speed is the link's rate in bits per second; 0 if unknown.
	Speed        uint64   `json:"speed_bps,omitempty"`
	RoCEVersions []string `json:"roce_versions,omitempty"` // "v1", "v2"
	Backend      string   `json:"backend"`                 // the one that the device needs
	CanCapture   bool     `json:"can_capture"`
	// Reason and Fix say why not, and the one thing to do about it.
	Reason string `json:"reason,omitempty"`
	Fix    string `json:"fix,omitempty"`
}

// Devices lists the RDMA ports, then the netdevs, of the sysfs at root ("" for /sys).
func Devices(root string) ([]Device, error) {
	h, err := survey(Options{Sysfs: root})
	if err != nil {
		return nil, err
	}
	devices := []Device{}
	for _, name := range h.names() {
		if t, err := h.resolve(name); err == nil {
			devices = append(devices, h.describe(t))
		}
	}
	return devices, nil
}

func (h *host) describe(t target) Device {
	d := Device{
		Name: t.name, Kind: "netdev", Netdev: t.netdev.name, Backend: RingBackend,
		Driver: t.netdev.driver, State: t.netdev.state, Speed: t.netdev.speed,
	}
	if t.rdma.Name != "" {
		d.RDMA = portName(t.rdma, t.port)
	}
	if t.isRDMA {
		d.Kind, d.Driver, d.Firmware, d.State = "rdma", t.rdma.Driver, t.rdma.Firmware, strings.ToLower(t.port.State)
	}
	if t.sniffed() { // Soft-RoCE makes up a rate when its netdev has none
		d.Backend, d.Speed = h.snifferBackend(), t.port.Rate
	}
	if t.rdma.IsRoCE(t.port) {
		for _, version := range []string{"v1", "v2"} {
			if slices.ContainsFunc(t.port.GIDs, func(g sysfs.GID) bool { return strings.HasSuffix(g.Type, version) }) {
				d.RoCEVersions = append(d.RoCEVersions, version)
			}
		}
	}
	blocked := h.obstacle(t)
	switch {
	case !t.isRDMA && t.offloaded():
		blocked = t.bypass()
	case blocked == nil && d.Backend == LibpcapBackend:
		blocked = h.libpcapLacks(t)
	case blocked == nil && d.Backend == VerbsBackend:
		blocked = h.verbsLacks(t)
	}
	if d.CanCapture = blocked == nil; !d.CanCapture {
		d.Reason, d.Fix = blocked.Reason, blocked.Fix
	}
	return d
}

func obstacle(reason, fix string) *sniffer.Fault { return &sniffer.Fault{Reason: reason, Fix: fix} }

// snifferBackend returns the back end for hardware RDMA devices. libpcap stands in where our own cannot even start.
func (h *host) snifferBackend() string {
	switch {
	case h.backend != "":
		return h.backend
	case h.libpcap && h.verbs().Fault != nil && len(h.sniffers()) > 0:
		return LibpcapBackend
	}
	return VerbsBackend
}

// obstacle returns what is sure to keep t from opening. What no command can mend comes first.
func (h *host) obstacle(t target) *sniffer.Fault {
	switch {
	case t.isRDMA && t.port.LinkLayer == "InfiniBand":
		return obstacle("the port runs native InfiniBand, not RoCE", "use ibdump")
	case t.isRDMA && t.rdma.NodeType == "RNIC":
		return obstacle("the port runs iWARP, not RoCE", "pick a RoCE device")
	case t.sniffed() && !hasSniffer(t.rdma.Driver):
		return obstacle("the "+t.rdma.Driver+" driver has no RDMA sniffer", sniffer.UseMirror)
	case t.sniffed() && h.backend == LibpcapBackend && !h.libpcap:
		return obstacle("this build has no libpcap", "leave --backend out, or use a build made with: go build -tags libpcap ./cmd/roce-pcap")
	case !t.sniffed() && t.netdev.name == "":
		return obstacle("its netdev is not in this network namespace", "run where the netdev is, such as on the host and not in a container")
	case !t.sniffed() && !t.netdev.ethernet:
		return obstacle("it is not an Ethernet device", "capture on the Ethernet port that carries the traffic")
	case t.netdev.name != "" && !t.netdev.enabled:
		return obstacle(t.netdev.name+" is down", "run: sudo ip link set "+human.ShellWord(t.netdev.name)+" up")
	case t.sniffed() && h.snifferBackend() == VerbsBackend: // which has rights of its own
	case !h.privileged:
		return obstacle("this user lacks CAP_NET_RAW", "use sudo, or run once: sudo setcap cap_net_raw+ep "+human.ShellWord(h.executable))
	}
	return nil
}

// hasSniffer reports whether a PCI driver's verbs provider can create a sniffer
// flow. A driver that sysfs does not name gets the benefit of the doubt.
func hasSniffer(driver string) bool {
	return driver == "" || strings.HasPrefix(driver, "mlx") || strings.HasPrefix(driver, "bnxt")
}

// verbsLacks returns what would keep our own sniffer from opening the device.
func (h *host) verbsLacks(t target) *sniffer.Fault {
	found := h.verbs()
	if !slices.Contains(found.Devices, t.rdma.Name) {
		return cmp.Or(found.Fault, sniffer.NotListed(t.rdma.Name))
	}
	return cmp.Or(found.Fault, found.Refusal)
}

// libpcapLacks returns an obstacle if libpcap does not offer the device.
func (h *host) libpcapLacks(t target) *sniffer.Fault {
	if slices.Contains(h.sniffers(), t.rdma.Name) {
		return nil
	}
	return obstacle(
		"this system's libpcap offers no RDMA sniffer for it (Debian 12's has none)",
		"install rdma-core's providers and a libpcap built with --enable-rdma",
	)
}

// bypass explains the empty capture on the netdev of a hardware RoCE port.
func (t target) bypass() *sniffer.Fault {
	name := portName(t.rdma, t.port)
	o := obstacle(fmt.Sprintf("this host's own RoCE bypasses %s", t.name), "use -i "+human.ShellWord(name))
	if !hasSniffer(t.rdma.Driver) {
		o.Fix = sniffer.UseMirror
	}
	return o
}
