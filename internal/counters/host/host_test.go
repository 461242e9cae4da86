package host_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/host"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

const tree = `
-- class/infiniband/irdma0/hw_counters/ip4InPkts --
5
-- class/infiniband/irdma0/hw_counters/ip6OutPkts --
2
-- class/infiniband/irdma0/ports/1/link_layer --
Ethernet
-- class/infiniband/mlx5_0/device/net/ens1/dev_port --
0
-- class/infiniband/mlx5_0/ports/1/counters/port_xmit_packets --
30
-- class/infiniband/mlx5_0/ports/1/counters/port_rcv_packets --
4
-- class/infiniband/mlx5_0/ports/1/counters/symbol_error --
N/A (no PMA)
-- class/infiniband/mlx5_0/ports/1/hw_counters/lifespan --
60
-- class/infiniband/mlx5_0/ports/1/hw_counters/out_of_sequence --
7
-- class/infiniband/siw0/ports/1/link_layer --
Ethernet
`

func fakeSysfs(t *testing.T) string {
	root := t.TempDir()
	if err := txtar.Write(txtar.Parse([]byte(tree)), root); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestTakeRecordsSettings(t *testing.T) {
	root := fakeSysfs(t)
	const card = "class/infiniband/mlx5_0/"
	var more txtar.Archive
	for name, text := range map[string]string{
		card + "ports/1/link_layer": "Ethernet", card + "ports/1/state": "4: ACTIVE", card + "tc/1/traffic_class": "Global tclass=106",
		card + "ports/1/gids/3": "0000:0000:0000:0000:0000:ffff:c000:0207", card + "ports/1/gid_attrs/types/3": "RoCE v2",
		card + "device/current_link_width": "8", card + "device/max_link_width": "16",
		card + "device/current_link_speed": "2.5 GT/s PCIe", card + "device/max_link_speed": "16.0 GT/s PCIe",
		"class/net/ens1/mtu": "1500", "class/net/ens1/bonding/mode": "802.3ad 4", "class/net/ens1/bonding/slaves": "eth2 eth3",
		"class/net/eth2/ecn/roce_np/enable/3": "0", "class/net/eth3/ecn/roce_rp/enable/3": "1",
	} {
		more.Files = append(more.Files, txtar.File{Name: name, Data: []byte(text + "\n")})
	}
	if err := txtar.Write(&more, root); err != nil {
		t.Fatal(err)
	}
	taken, err := host.Take(root, "mlx5_0")
	if err != nil {
		t.Fatal(err)
	}
	data, _ := taken.JSON()
	s, err := counters.ParseSnapshot(data)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{fmt.Sprint(s.Version, s.Bonds)}
	for _, setting := range s.Settings {
		got = append(got, strings.TrimSpace(fmt.Sprintln(setting.Device, setting.Name, setting.Key, setting.Values, setting.Text)))
	}
	want := []string{
		"1 [{ens1 802.3ad [eth2 eth3]}]", "mlx5_0 pcie-width 0 [8 16]", "mlx5_0 pcie-speed 0 [2500 16000]", "mlx5_0 state 0 [] up", "mlx5_0 gid 3 [2] 192.0.2.7",
		"mlx5_0 traffic-class 0 [106]", "mlx5_0 netdev 0 [] ens1", "mlx5_0 active-mtu 0 [1024]", "eth2 ecn-notify 3 [0]", "eth3 ecn-react 3 [1]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTake(t *testing.T) {
	called := time.Now()
	s, err := host.Take(fakeSysfs(t))
	if err != nil {
		t.Fatal(err)
	}
	want := []counters.Set{
		{Source: "hw_counters", Device: "irdma0", Values: map[string]uint64{"ip4InPkts": 5, "ip6OutPkts": 2}},
		{Source: "counters", Device: "mlx5_0", Port: 1, Values: map[string]uint64{"port_xmit_packets": 30, "port_rcv_packets": 4}},
		{Source: "hw_counters", Device: "mlx5_0", Port: 1, Values: map[string]uint64{"out_of_sequence": 7}},
	}
	if diff := cmp.Diff(want, s.Sets); diff != "" {
		t.Error(diff)
	}
	for _, note := range []string{"irdma0/1 counters: the driver has none", "mlx5_0/1 counters: could not read symbol_error"} {
		if !slices.Contains(s.Skipped, note) {
			t.Errorf("%q lacks %q", s.Skipped, note)
		}
	}
	if waited := s.Time.Sub(called); waited < 60*time.Millisecond {
		t.Errorf("read after %v, within the lifespan", waited)
	}
}

func TestTakeByName(t *testing.T) {
	root := fakeSysfs(t)
	if s, err := host.Take(root, "ens1", "mlx5_0/1"); err != nil || len(s.Ports) != 1 || s.Ports[0].Device != "mlx5_0" {
		t.Errorf("got %+v, %v", s, err)
	}
	for name, want := range map[string]string{"mlx5_9": "this host has siw0, irdma0 and mlx5_0", "siw0": "no counter could be read"} {
		if _, err := host.Take(root, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := host.Take(t.TempDir()); !errors.Is(err, host.ErrNoDevice) {
		t.Errorf("no devices: got %v", err)
	}
}

func TestMeter(t *testing.T) {
	devices, err := sysfs.Devices(fakeSysfs(t))
	if err != nil {
		t.Fatal(err)
	}
	meter := func(name string) *host.Meter {
		d, p, _ := sysfs.Find(devices, name)
		return host.NewMeter(d, p)
	}
	for name, want := range map[string]uint64{"irdma0": 7, "mlx5_0": 34} {
		if got, err := meter(name).Packets(); got != want || err != nil {
			t.Errorf("%s: got %d, %v", name, got, err)
		}
	}
	if meter("siw0") != nil {
		t.Error("a meter with nothing to read")
	}
	m := meter("irdma0")
	if err := os.RemoveAll(filepath.Dir(devices[0].Dir)); err != nil {
		t.Fatal(err)
	}
	if _, err := m.Packets(); err == nil {
		t.Error("no error from a device that is gone")
	}
}
