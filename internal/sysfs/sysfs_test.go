package sysfs_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

const tree = `
-- class/infiniband/mlx5_10/node_type --
1: CA
-- class/infiniband/mlx5_10/fw_ver --
28.1.1000
-- class/infiniband/mlx5_10/ports/1/link_layer --
Ethernet
-- class/infiniband/mlx5_10/ports/1/state --
4: ACTIVE
-- class/infiniband/mlx5_10/ports/1/rate --
40 Gb/sec (4X QDR)
-- class/infiniband/mlx5_10/ports/1/gids/0 --
fe80:0000:0000:0000:0000:00ff:fe00:0001
-- class/infiniband/mlx5_10/ports/1/gid_attrs/ndevs/0 --
ens1
-- class/infiniband/mlx5_10/ports/1/gids/2 --
0000:0000:0000:0000:0000:0000:0000:0000
-- class/infiniband/mlx5_10/ports/1/gids/10 --
0000:0000:0000:0000:0000:ffff:c000:0201
-- class/infiniband/mlx5_10/ports/1/gid_attrs/ndevs/10 --
ens1.100
-- class/infiniband/mlx5_10/ports/1/gid_attrs/types/10 --
RoCE v2
-- class/net/ens1/speed --
400000
-- class/infiniband/mlx4_0/ports/2/link_layer --
InfiniBand
-- class/infiniband/mlx4_0/device/net/ib0/dev_port --
0
-- class/infiniband/mlx4_0/device/net/ib1/dev_port --
1
-- class/infiniband/rxe0/parent --
eth0
-- class/infiniband/rxe0/ports/1/rate --
2.5 Gb/sec (1X SDR)
-- class/net/eth0/speed --
-1
`

func TestDevices(t *testing.T) {
	root := t.TempDir()
	if err := txtar.Write(txtar.Parse([]byte(tree)), root); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("../../bus/pci/drivers/mlx4_core", filepath.Join(root, "class/infiniband/mlx4_0/device/driver")); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	got, err := sysfs.Devices(root)
	if err != nil {
		t.Fatal(err)
	}
	want := []sysfs.Device{
		{Name: "rxe0", Driver: "rxe", Ports: []sysfs.Port{{Number: 1, Rate: 2.5e9, Netdevs: []string{"eth0"}}}},
		{Name: "mlx4_0", Driver: "mlx4_core", Ports: []sysfs.Port{{Number: 2, LinkLayer: "InfiniBand", Netdevs: []string{"ib1"}}}},
		{Name: "mlx5_10", Firmware: "28.1.1000", NodeType: "CA", Ports: []sysfs.Port{{
			Number: 1, LinkLayer: "Ethernet", State: "ACTIVE", Rate: 400e9, Netdevs: []string{"ens1", "ens1.100"},
			GIDs: []sysfs.GID{
				{Address: netip.MustParseAddr("fe80::ff:fe00:1"), Netdev: "ens1"},
				{Index: 10, Address: netip.MustParseAddr("192.0.2.1"), Type: "RoCE v2", Netdev: "ens1.100"},
			},
		}}},
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}),
		cmpopts.IgnoreFields(sysfs.Device{}, "Dir"), cmpopts.IgnoreFields(sysfs.Port{}, "Dir")); diff != "" {
		t.Error(diff)
	}
	for name, want := range map[string]string{"rxe0": "rxe0", "mlx4_0/2": "mlx4_0", "ens1.100": "mlx5_10", "mlx4_0/1": "", "eth9": ""} {
		if d, _, _ := sysfs.Find(got, name); d.Name != want {
			t.Errorf("Find(%q) = %q, want %q", name, d.Name, want)
		}
	}
}

func TestHostWithoutRDMA(t *testing.T) {
	if got, err := sysfs.Devices(t.TempDir()); got != nil || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}
