package live

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

// host is what this machine, this build and this user have to capture with.
type host struct {
	rdma       []sysfs.Device
	netdevs    []netdev
	privileged bool // holds CAP_NET_RAW
	libpcap    bool
	// sniffers returns the RDMA devices that libpcap offers.
	sniffers func() []string
	// verbs returns what our own sniffer says that it could do here.
	verbs func() sniffer.Reply
	// backend is the one chosen for hardware RDMA devices, if any was.
	backend    string
	executable string
}

type netdev struct {
	name, driver, state string
	speed               uint64
	enabled             bool // administratively up
	ethernet, loopback  bool
}

// The hardware types whose frames have an Ethernet header (linux/if_arp.h).
const (
	hardwareEthernet = "1"
	hardwareLoopback = "772"
)

func survey(options Options) (*host, error) {
	if runtime.GOOS != "linux" {
		return nil, errFilesOnly
	}
	if haveLibpcap {
		forgetUsersDrivers()
	}
	root := cmp.Or(options.Sysfs, sysfs.Root)
	rdma, err := sysfs.Devices(root)
	if err != nil {
		return nil, err
	}
	h := &host{rdma: rdma, privileged: mayCapture(), libpcap: haveLibpcap, sniffers: sync.OnceValue(listSniffers)}
	h.backend, h.verbs = options.Backend, sync.OnceValue(func() sniffer.Reply { return surveyVerbs(options.Sniffer) })
	if h.executable, err = os.Executable(); err != nil {
		h.executable = "roce-pcap"
	}
	// The class also holds plain files, such as bonding_masters.
	indexes, _ := filepath.Glob(filepath.Join(root, "class", "net", "*", "ifindex"))
	for _, index := range indexes {
		h.netdevs = append(h.netdevs, readNetdev(root, filepath.Base(filepath.Dir(index))))
	}
	return h, nil
}

func readNetdev(root, name string) netdev {
	dir := filepath.Join(root, "class", "net", name)
	read := func(attribute string) string {
		data, _ := os.ReadFile(filepath.Join(dir, attribute))
		return strings.TrimSpace(string(data))
	}
	flags, _ := strconv.ParseUint(read("flags"), 0, 32)
	n := netdev{
		name:     name,
		state:    read("operstate"),
		speed:    sysfs.NetdevSpeed(root, name),
		enabled:  flags&1 != 0, // IFF_UP
		loopback: read("type") == hardwareLoopback,
	}
	n.ethernet = n.loopback || read("type") == hardwareEthernet
	if n.state == "unknown" && n.enabled { // drivers with no carrier to report
		n.state = "up"
	}
	if link, err := os.Readlink(filepath.Join(dir, "device", "driver")); err == nil {
		n.driver = filepath.Base(link)
	}
	return n
}

// netdev also finds those that sysfs lacks because it was mounted in another network namespace.
func (h *host) netdev(name string) (netdev, bool) {
	if i := slices.IndexFunc(h.netdevs, func(n netdev) bool { return n.name == name }); i >= 0 {
		return h.netdevs[i], true
	}
	found, err := net.InterfaceByName(name)
	if err != nil {
		return netdev{}, false
	}
	loopback := found.Flags&net.FlagLoopback != 0
	return netdev{name: name, enabled: found.Flags&net.FlagUp != 0, loopback: loopback, ethernet: loopback || len(found.HardwareAddr) == 6}, true
}

// target is a name that the user may give, and what lies behind it.
type target struct {
	name   string
	isRDMA bool   // the name is an RDMA device's
	netdev netdev // zero if the port has none
	rdma   sysfs.Device
	port   sysfs.Port // zero if the netdev has none
}

func (h *host) resolve(name string) (target, error) {
	t := target{name: name}
	var hasPort, isNetdev bool
	t.rdma, t.port, hasPort = sysfs.Find(h.rdma, name)
	if t.isRDMA = hasPort && !slices.Contains(t.port.Netdevs, name); t.isRDMA {
		t.netdev, _ = h.netdev(t.port.Netdev())
		return t, nil
	}
	if t.netdev, isNetdev = h.netdev(name); isNetdev {
		return t, nil
	}
	const mostNames = 12
	return t, fmt.Errorf("no RDMA device or netdev is called %q; this host has %s", name, human.List(h.names(), mostNames))
}

// names lists every RDMA port, then every netdev.
func (h *host) names() []string {
	var names []string
	for _, d := range h.rdma {
		for _, p := range d.Ports {
			names = append(names, portName(d, p))
		}
	}
	for _, n := range h.netdevs {
		names = append(names, n.name)
	}
	return names
}

// portName spells a port as libpcap does.
func portName(d sysfs.Device, p sysfs.Port) string {
	if p.Number == 1 {
		return d.Name
	}
	return d.Name + ":" + strconv.Itoa(p.Number)
}

// offloaded reports whether a card carries this target's RoCE past the kernel.
func (t target) offloaded() bool { return t.rdma.IsRoCE(t.port) && t.rdma.Driver != "rxe" }

// sniffed reports whether capture goes through the RDMA sniffer.
func (t target) sniffed() bool { return t.isRDMA && t.rdma.Driver != "rxe" }

// isPresent reports whether the RDMA port still exists.
func (t target) isPresent() bool {
	_, err := os.Stat(t.port.Dir)
	return err == nil
}

// addresses returns those that the host uses on this port.
func (t target) addresses() []netip.Addr {
	addresses := t.port.Addresses()
	if found, err := net.InterfaceByName(t.netdev.name); err == nil {
		assigned, _ := found.Addrs()
		for _, a := range assigned {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				addresses = append(addresses, prefix.Addr())
			}
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}
