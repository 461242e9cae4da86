package formats_test

import (
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/formats"
)

// fuzzFormat starts from the samples of one format. Whatever is read must have distinct keys and not have moved from itself.
func fuzzFormat(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		dumps, err := formats.ParseDumps("file", data)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "file: ") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		for _, d := range dumps {
			seen := map[counters.Key]bool{}
			for _, r := range d.Readings {
				if seen[r.Key] {
					t.Fatalf("%+v comes twice", r.Key)
				}
				seen[r.Key] = true
			}
		}
		counters.Pair(dumps)
		parties, err := counters.Diff("", dumps, dumps)
		if err != nil {
			t.Fatal(err)
		}
		for _, party := range parties {
			for _, row := range party.Rows {
				if row.Moved() && row.Device != "kernel" || row.State == counters.Reset { // nstat may print changes
					t.Fatalf("%+v moved", row)
				}
			}
		}
	})
}

func FuzzList(f *testing.F) {
	fuzzFormat(f, sample(f, "ethtool.txt"), sample(f, "list.txt"), sample(f, "sysfs.txt"))
}

func FuzzRDMA(f *testing.F) {
	fuzzFormat(f, wrapped(80)(sample(f, "rdma-line.txt")), sample(f, "rdma-lines.txt"), sample(f, "rdma-qp.txt"))
}

func FuzzSwitchTables(f *testing.F) {
	fuzzFormat(f, sample(f, "sonic-pfc.txt"), sample(f, "sonic-queue.txt"), sample(f, "sonic-ports.txt"), sample(f, "sonic-watchdog.txt"), sample(f, "nxos.txt"))
}

func fuzzSamples(f *testing.F, names ...string) {
	for i, name := range names {
		names[i] = sample(f, name)
	}
	fuzzFormat(f, names...)
}

func FuzzNVUE(f *testing.F) { fuzzSamples(f, "nvue.txt", "nvue-qos.txt") }

func FuzzSONiCGrids(f *testing.F) {
	fuzzSamples(f, "sonic-grids.txt", "sonic-history.txt", "sonic-fec.txt")
}

func FuzzSwitchInterfaces(f *testing.F) {
	fuzzSamples(f, "eos-interfaces.txt", "eos-queues.txt", "eos-pfc.json", "junos.txt", "nxos-queuing.txt")
}

func FuzzWJH(f *testing.F) { fuzzSamples(f, "wjh.txt", "wjh-nvue.txt") }

func FuzzPrometheus(f *testing.F) { fuzzSamples(f, "node-exporter.prom", "rdma-exporter.prom") }

func FuzzHostTools(f *testing.F) {
	fuzzSamples(f, "ip-link.txt", "bonding.txt", "nstat.txt", "perfquery.txt", "mlxlink.txt", "bnxt-debugfs.txt")
}

func FuzzFoldedHosts(f *testing.F) {
	fuzzFormat(f, "----------\nn[1-3,07],m (5)\n----------\nout_of_buffer: 1\npdsh@a: n4: ssh exited\n")
}

func FuzzJSON(f *testing.F) {
	fuzzFormat(f, sample(f, "rdma.json"), sample(f, "gnmic.json"), sample(f, "gnmic-event.json"))
}

func FuzzSnapshot(f *testing.F) { fuzzFormat(f, sample(f, "snapshot-v1.json")) }

func FuzzSavedText(f *testing.F) {
	var seeds []string
	for _, way := range []string{"UTF-16LE", "terminal log", "pdsh", "mail", "cat -n", "a switch's pager", "gzip"} {
		seeds = append(seeds, savings[way](sample(f, "list.txt")))
	}
	fuzzFormat(f, seeds...)
}
