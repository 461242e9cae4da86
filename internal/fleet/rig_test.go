package fleet_test

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/collect"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fabric"
)

// replay is a capture held in memory.
type replay struct {
	frames []capture.Record
	read   int
}

func (r *replay) Next() (*capture.Record, error) {
	if r.read == len(r.frames) {
		return nil, io.EOF
	}
	r.read++
	r.frames[r.read-1].ID = capture.NewFrameID(0, uint64(r.read))
	return &r.frames[r.read-1], nil
}

func (r *replay) Inputs() []capture.Input {
	return []capture.Input{{Name: "capture.pcapng", Frames: uint64(r.read)}}
}

func (*replay) Close() error { return nil }

// node is one report, which a test may change before it is merged.
type node struct {
	fleet.Origin
	*analyze.Result
}

// observe analyses what each host captured. Host n is at index n-1.
func observe(t *testing.T, c fabric.Capture) []node {
	t.Helper()
	var nodes []node
	for n := 1; n <= len(c.Frames); n++ {
		result, err := analyze.Run(t.Context(), &replay{frames: c.Frames[n]}, analyze.Options{})
		if err != nil {
			t.Fatal(err)
		}
		nodes = append(nodes, node{fleet.Origin{
			Host: fabric.Name(n), Device: fabric.Device, Addresses: []netip.Addr{fabric.Address(n)}, Captures: []string{"/data/" + fabric.Name(n) + ".pcapng"},
		}, result})
	}
	return nodes
}

func simulate(t *testing.T, streams ...fabric.Stream) []node {
	t.Helper()
	return observe(t, fabric.Run(1, streams))
}

// save writes the reports as collect does, and returns their files.
func save(t *testing.T, nodes []node) []string {
	t.Helper()
	var files []string
	dir := t.TempDir()
	for i, n := range nodes {
		r := report.New(fleet.CommandAnalyze, "test", rules.OfCapture(n.Result, rules.Expect{}))
		text, err := collect.Encode(r, n.Origin)
		files = append(files, filepath.Join(dir, fmt.Sprintf("r%d.json", i+1)))
		if err != nil || os.WriteFile(files[i], text, 0o666) != nil {
			t.Fatal("cannot write a report: ", err)
		}
	}
	return files
}

func mergeFiles(t *testing.T, files []string) *fleet.Result {
	t.Helper()
	r, err := fleet.Merge(t.Context(), fleet.Listing{Reports: files}, fleet.ByLoss)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func merge(t *testing.T, nodes []node) *fleet.Result {
	t.Helper()
	return mergeFiles(t, save(t, nodes))
}

// named returns the hosts of the findings with that ID that are warnings or worse.
func named(r *fleet.Result, id string) []string {
	var hosts []string
	for _, f := range rules.Judge(&rules.Facts{FleetFacts: rules.FleetFacts{Fleet: r}}) {
		if f.ID == id && f.Severity != finding.Info {
			hosts = append(hosts, f.Hosts...)
		}
	}
	slices.Sort(hosts)
	return hosts
}

func wantNamed(t *testing.T, r *fleet.Result, id string, want ...string) {
	t.Helper()
	if got := named(r, id); !slices.Equal(got, want) {
		t.Errorf("%s names %v, want %v; suspects: %+v", id, got, want, r.Suspects)
	}
}

// changed returns the streams with change made to each.
func changed(streams []fabric.Stream, change func(*fabric.Stream)) []fabric.Stream {
	for i := range streams {
		change(&streams[i])
	}
	return streams
}
