package counters_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/formats"
)

func TestPair(t *testing.T) {
	rdma := func(requests, gaps int64) string {
		return fmt.Sprintf("link mlx5_0/1 rx_write_requests %d out_of_sequence %d\n", requests, gaps)
	}
	ethtool := func(packets int64) string { return fmt.Sprintf("NIC statistics:\n rx_packets: %d\n", packets) }
	const watchdog = "QUEUE STATUS STORM DETECTED/RESTORED\n"
	for name, c := range map[string]struct {
		files []string // a name, then its text
		want  string   // for each file: its party and role
	}{
		"names say when":          {[]string{"after.txt", rdma(9, 0), "before.txt", rdma(1, 0)}, ":after :before"},
		"names say nothing":       {[]string{"x.txt", rdma(9, 2), "y.txt", rdma(1, 0)}, ":after :before"},
		"content outweighs names": {[]string{"before.txt", rdma(9, 200), "after.txt", rdma(1, 200)}, ":after :before"},
		"a reboot":                {[]string{"before.txt", rdma(9, 2), "after.txt", rdma(1, 0)}, ":before :after"},
		"two addresses":           {[]string{"10.0.0.1.txt", rdma(1, 0), "10.0.0.2.txt", rdma(9, 2)}, "10.0.0.1:alone 10.0.0.2:alone"},
		"short names":             {[]string{"n1.txt", rdma(1, 0), "n2.txt", rdma(9, 2)}, "n1:alone n2:alone"},
		"two ports":               {[]string{"n1_eth2.txt", ethtool(1), "n1_eth3.txt", ethtool(9)}, "n1:alone n1:alone"},
		"dates outweigh a reset":  {[]string{"x", "1790000000\n" + rdma(9, 2), "y", "1790000009\n" + rdma(1, 0)}, ":before :after"},
		"some fell":               {[]string{"n1.after", rdma(1, 5), "n1.before", rdma(9, 2)}, "n1:after n1:before"},
		"two hosts, once each":    {[]string{"gpu1.txt", rdma(1, 0), "gpu2.txt", rdma(9, 2)}, "gpu1:alone gpu2:alone"},
		"one rose and one fell":   {[]string{"x.txt", rdma(9, 0), "y.txt", rdma(1, 2)}, "x:alone y:alone"},
		"prompts of two hosts":    {[]string{"before", "me@n1:~$ rdma stat\n" + rdma(1, 0), "after", "me@n2:~$ rdma stat\n" + rdma(9, 0)}, "n1:alone n2:alone"},
		"a prompt in one":         {[]string{"x", "me@n1:~$ rdma stat\n" + rdma(1, 0), "y", rdma(9, 0)}, "n1:before n1:after"},
		"a large count in common": {[]string{"w", rdma(1, 700), "x", rdma(2, 900), "y", rdma(8, 900), "z", rdma(9, 700)}, "w:before x:before x:after w:after"},
		"three in a row":          {[]string{"n1-20260302-0817", rdma(9, 0), "n1-20260302-0815", rdma(1, 0), "n1-20260302-0816", rdma(5, 0)}, "n1:after n1:before n1:between"},
		"the same dump twice":     {[]string{"d/n1.txt", rdma(9, 2), "d/n1.log", rdma(9, 2)}, "n1:between n1:alone"},
		"a table that was empty":  {[]string{"x", watchdog + "Ethernet8:3 stormed 1/0\n", "y", watchdog}, ":after :before"},
		"a rise past 31 bits":     {[]string{"x", ethtool(4e9) + rdma(9, 0), "y", ethtool(0) + rdma(1, 0)}, ":after :before"},
		"a wrap":                  {[]string{"x", rdma(5, 2), "y", rdma(1<<32-5, 0)}, ":after :before"},
		"other words in a name":   {[]string{"a/gpu1/odd.txt", ethtool(1), "b/gpu1-debug.txt", rdma(1, 0)}, "gpu1:alone gpu1:alone"},
		"a lone paste":            {[]string{"paste.txt", rdma(1, 0)}, ":alone"},
		"a host and its switch":   {[]string{"n1.txt", rdma(9, 2), "leaf.txt", watchdog + "Ethernet8:3 stormed 1/0\n"}, "n1:alone leaf:alone"},
		"folders, two tools each": {[]string{"t.tgz/n1/rdma.before", rdma(1, 0), "t.tgz/n1/rdma.after", rdma(9, 0), "t.tgz/n1/ethtool.before", ethtool(1),
			"t.tgz/n1/ethtool.after", ethtool(5), "t.tgz/before/n2", rdma(3, 0), "t.tgz/after/n2", rdma(4, 0)}, "n1:before n1:after n1:before n1:after n2:before n2:after"},
	} {
		var dumps []counters.Dump
		for file := range slices.Chunk(c.files, 2) {
			found, err := formats.ParseDumps(file[0], []byte(file[1]))
			if err != nil {
				t.Fatal(err)
			}
			dumps = append(dumps, found...)
		}
		parties, placements := counters.Pair(dumps)
		got := make([]string, len(dumps))
		for _, p := range placements {
			got[slices.Index(c.files, p.File)/2] = p.Party.Point + ":" + string(p.Role)
			if !slices.Contains(parties, p.Party) {
				t.Errorf("%s: the party of %s is not listed", name, p.File)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
