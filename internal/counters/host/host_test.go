package host_test

import (
	"errors"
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
