package live

import (
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/sniffer"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

// mixedHost has a device of each kind, and all that it takes to capture.
func mixedHost() *host {
	device := func(name, driver, nodeType, linkLayer string, netdevs ...string) sysfs.Device {
		d := sysfs.Device{Name: name, Driver: driver, NodeType: nodeType}
		for i, n := range netdevs {
			d.Ports = append(d.Ports, sysfs.Port{Number: i + 1, LinkLayer: linkLayer, Netdevs: []string{n}})
		}
		return d
	}
	h := &host{
		privileged: true, libpcap: true, executable: "/opt/net tools/roce-pcap",
		sniffers: func() []string { return []string{"mlx5_0", "irdma0"} },
		verbs:    func() sniffer.Reply { return sniffer.Reply{Devices: []string{"mlx5_0", "irdma0"}} },
		rdma: []sysfs.Device{
			device("mlx5_0", "mlx5_core", "CA", "Ethernet", "ens1", "ens2"),
			device("mlx5_1", "mlx5_core", "CA", "InfiniBand", "ib0"),
			device("irdma0", "ice", "CA", "Ethernet", "ens3"),
			device("cxgb0", "cxgb4", "RNIC", "Ethernet", "ens4"),
			device("rxe0", "rxe", "CA", "Ethernet", "eth0"),
			device("rxe1", "rxe", "CA", "Ethernet", "elsewhere0"),
		},
		netdevs: []netdev{{name: "ib0", enabled: true}, {name: "spare", ethernet: true}},
	}
	for _, name := range []string{"ens1", "ens2", "ens3", "ens4", "eth0", "span0"} {
		h.netdevs = append(h.netdevs, netdev{name: name, enabled: true, ethernet: true})
	}
	return h
}

func TestEachDeviceGetsABackendOrTheOneThingToDo(t *testing.T) {
	static := func(h *host) { h.libpcap = false }
	debian := func(h *host) { h.backend, h.sniffers = LibpcapBackend, func() []string { return nil } }
	verbs := func(reply sniffer.Reply, also func(*host)) func(*host) {
		return func(h *host) { h.verbs = func() sniffer.Reply { return reply }; also(h) }
	}
	broken := sniffer.Reply{Fault: &sniffer.Fault{Reason: "no library", Fix: "install it"}}
	refused := sniffer.Reply{Devices: []string{"mlx5_0"}, Refusal: &sniffer.Fault{Reason: "no rights", Fix: "setcap"}}
	user := func(h *host) { h.privileged = false }
	for _, c := range []struct {
		name   string
		change func(*host)
		want   string
	}{
		{"mlx5_0", nil, "verbs on ens1"},
		{"mlx5_0:2", nil, "verbs on ens2"},
		{"rxe0", static, "tpacket on eth0"},
		{"eth0", nil, "tpacket on eth0"},
		{"span0", static, "tpacket on span0"},
		{"ens4", nil, "tpacket on ens4"},
		{"ens2", nil, "bypasses ens2; use -i mlx5_0:2"},
		{"ens3", nil, "bypasses ens3; mirror the switch port"},
		{"irdma0", nil, "the ice driver has no RDMA sniffer"},
		{"mlx5_1", user, "native InfiniBand"},
		{"cxgb0", nil, "iWARP"},
		{"ib0", nil, "not an Ethernet device"},
		{"rxe1", nil, "not in this network namespace"},
		{"spare", nil, "sudo ip link set spare up"},
		{"mlx5_0", static, "verbs on ens1"},
		{"mlx5_0", user, "verbs on ens1"},
		{"mlx5_0", verbs(broken, static), "no library; install it"},
		{"mlx5_0", verbs(broken, func(*host) {}), "libpcap on ens1"},
		{"mlx5_0", verbs(refused, user), "no rights; setcap"},
		{"mlx5_0", verbs(sniffer.Reply{}, static), "no provider for mlx5_0"},
		{"mlx5_0", func(h *host) { h.backend, h.libpcap = LibpcapBackend, false }, "-tags libpcap"},
		{"mlx5_0", debian, "--enable-rdma"},
		{"mlx5_0", verbs(broken, user), "sudo setcap cap_net_raw+ep '/opt/net tools/roce-pcap'"},
		{"rxe0", user, "sudo setcap cap_net_raw+ep '/opt/net tools/roce-pcap'"},
	} {
		h := mixedHost()
		if c.change != nil {
			c.change(h)
		}
		target, err := h.resolve(c.name)
		if err != nil {
			t.Fatal(err)
		}
		d := h.describe(target)
		got := d.Reason + "; " + d.Fix
		if d.CanCapture {
			got = d.Backend + " on " + d.Netdev
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q in it", c.name, got, c.want)
		}
	}
}

func TestUnknownNameListsTheKnownOnes(t *testing.T) {
	for _, name := range []string{"mlx5_9", "mlx5_0:3", "any", ""} {
		if _, err := mixedHost().resolve(name); err == nil || !strings.Contains(err.Error(), "mlx5_0, mlx5_0:2, mlx5_1") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
