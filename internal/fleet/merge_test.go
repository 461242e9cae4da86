package fleet_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/stats"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fabric"
)

func TestWhatBothEndsSawCountsOnce(t *testing.T) {
	truth := fabric.Run(7, fabric.Mesh(4, 3))
	nodes := observe(t, truth)
	whole := merge(t, nodes)
	if whole.Totals.Losses != truth.Losses || truth.Losses == 0 {
		t.Fatalf("%d losses, want %d", whole.Totals.Losses, truth.Losses)
	}
	if c := whole.Causes[0]; c.Worst.ID != rules.PacketLoss || c.Cases != 3 || c.Count != truth.Losses || c.Hosts[0] != "node3" {
		t.Errorf("the first cause is %+v, want %d losses on three pairs, node3 first", c, truth.Losses)
	}
	if p := whole.Pairs[0]; p.To != "node3" || p.SeenAt != "both ends" || whole.Hosts[0].Name != "node3" {
		t.Errorf("the worst pair is %+v, and the worst host %s", p, whole.Hosts[0].Name)
	}
	t.Run("without the sick host's report", func(t *testing.T) {
		r := merge(t, slices.Delete(slices.Clone(nodes), 2, 3))
		if r.Totals.Losses != truth.Losses || r.Hosts[0].Reports != 0 || r.Hosts[0].XOFF.Known {
			t.Errorf("totals %+v, worst host %+v", r.Totals, r.Hosts[0])
		}
		wantNamed(t, r, rules.SuspectHost, "10.0.0.3")
	})
	t.Run("given twice", func(t *testing.T) {
		files := save(t, nodes)
		r := mergeFiles(t, slices.Concat(files, files[:1], save(t, nodes)))
		if r.Totals != whole.Totals || len(r.Reports) != 4 || len(r.Duplicates) != 5 {
			t.Errorf("totals %+v from %d reports and %d duplicates", r.Totals, len(r.Reports), len(r.Duplicates))
		}
	})
	t.Run("in any order", func(t *testing.T) {
		files := save(t, nodes)
		slices.Reverse(files)
		if diff := cmp.Diff(whole.Pairs, mergeFiles(t, files).Pairs); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("with a clock that is off", func(t *testing.T) {
		if r := merge(t, append(slices.Clone(nodes[1:]), later(nodes[0]))); r.Totals != whole.Totals {
			t.Errorf("totals %+v, want %+v", r.Totals, whole.Totals)
		}
	})
	t.Run("but two runs add up", func(t *testing.T) {
		both := slices.Clone(nodes)
		for _, n := range nodes {
			both = append(both, later(n))
		}
		if r := merge(t, both); r.Totals != whole.Totals.Plus(whole.Totals) {
			t.Errorf("totals %+v, want twice %+v", r.Totals, whole.Totals)
		}
	})
}

func later(n node) node {
	moved := *n.Result
	moved.Capture.Start.Value += int64(time.Minute)
	return node{n.Origin, &moved}
}

func TestHostsAreInferredWhereCapturesHaveNoAddresses(t *testing.T) {
	nodes := simulate(t, append(fabric.Mesh(3), fabric.Stream{From: 4, To: 1})...)
	for i := range nodes {
		nodes[i].Addresses = nil
	}
	for _, h := range merge(t, nodes).Hosts {
		if len(h.Addresses) != 1 || h.Name != fabric.Name(int(h.Addresses[0].As4()[3])) || h.Reports != 1 {
			t.Errorf("host %s has %v and %d reports", h.Name, h.Addresses, h.Reports)
		}
	}
}

func TestAnAddressThatTwoHostsClaimIsNeithers(t *testing.T) {
	nodes := simulate(t, fabric.Mesh(3)...)
	nodes[0].Addresses = append(nodes[0].Addresses, fabric.Address(2))
	if hosts := merge(t, nodes).Matrix.Hosts; !slices.Equal(hosts, []string{"10.0.0.2", "node1", "node3"}) {
		t.Errorf("hosts %v", hosts)
	}
}

func TestOddMarkings(t *testing.T) {
	classes := func(hosts int, class scenario.Class, odd ...int) []fabric.Stream {
		return changed(fabric.Mesh(hosts), func(s *fabric.Stream) {
			if slices.Contains(odd, s.From) {
				s.Class = &class
			}
		})
	}
	remarked := changed(fabric.Mesh(4), func(s *fabric.Stream) { s.Out = []scenario.Fault{{Do: scenario.SetDSCP, To: 10}} })
	for _, test := range []struct {
		name    string
		streams []fabric.Stream
		silent  int // hosts, from the first, that give no report
		want    []string
	}{
		{"all alike", fabric.Mesh(4), 0, nil},
		{"one in the lossy class", classes(4, scenario.Class{}, 2), 0, []string{"node2"}},
		{"one without ECN", classes(3, scenario.Class{DSCP: 26, NotECT: true}, 3), 0, []string{"node3"}},
		{"one with no report", classes(4, scenario.Class{}, 1), 1, []string{"10.0.0.1"}},
		{"two against two", classes(4, scenario.Class{}, 1, 2), 0, nil},
		{"one against one", classes(2, scenario.Class{}, 1), 0, nil},
		{"the fabric remarks all, and one host has no report", remarked, 1, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			wantNamed(t, merge(t, simulate(t, test.streams...)[test.silent:]), rules.MarkingOutlier, test.want...)
		})
	}
}

func TestCNPBalance(t *testing.T) {
	marked := fabric.Stream{From: 1, To: 2, Messages: 100, Out: []scenario.Fault{{Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 5}}}
	healthy := merge(t, simulate(t, marked))
	if b := healthy.CNP; b.Covered != 1 || b.Flows != 1 || b.Sent == 0 || b.Sent != b.Arrived || b.Marks != healthy.Totals.Marks {
		t.Errorf("a healthy balance is %+v", b)
	}
	wantNamed(t, healthy, rules.CNPLost)

	marked.Back = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.CNPs}}
	nodes := simulate(t, marked)
	wantNamed(t, merge(t, nodes), rules.CNPLost, "node1", "node2")

	dropping := *nodes[0].Result
	dropping.Totals.CaptureDropped = stats.Some[uint64](100)
	for name, partial := range map[string][]node{
		"no sender":               nodes[1:],
		"a sender at other times": {later(nodes[0]), nodes[1]},
		"a capture that drops":    {{nodes[0].Origin, &dropping}, nodes[1]},
	} {
		r := merge(t, partial)
		if r.CNP.Covered != 0 || r.CNP.Flows != 1 || len(named(r, rules.CNPLost)) > 0 {
			t.Errorf("with %s the balance is %+v", name, r.CNP)
		}
	}
}

func TestRankByPause(t *testing.T) {
	nodes := simulate(t, fabric.Mesh(3, 1)...)
	own := nodes[2].Flows[slices.IndexFunc(nodes[2].Flows, func(f analyze.Flow) bool { return f.Src == fabric.Address(3) })].SrcMAC
	nodes[2].PFC = []analyze.Pause{{Source: own, XOFF: 40}, {Source: "02:00:5e:99:99:99", XOFF: 2}}
	r, err := fleet.Merge(t.Context(), fleet.Listing{Reports: save(t, nodes)}, fleet.ByPause)
	if err != nil {
		t.Fatal(err)
	}
	if h := r.Hosts[0]; h.Name != "node3" || h.XOFF.Value != 42 || h.XOFFSent.Value != 40 || h.Paused.Known {
		t.Errorf("the worst host is %+v", h)
	}
	if p := r.Pairs[0]; p.To != "node3" || p.XOFF.Value != 40 {
		t.Errorf("the worst pair is %+v", p)
	}
}

func TestMatrixIsBounded(t *testing.T) {
	r := merge(t, simulate(t, changed(ring(60, 55), func(s *fabric.Stream) { s.Messages = 8 })...))
	m := r.Matrix
	if len(m.Hosts) != 48 || m.OmittedHosts != 12 || !slices.Contains(m.Hosts, "node55") || m.Hosts[1] != "node2" {
		t.Errorf("the matrix has %v, and omits %d", m.Hosts, m.OmittedHosts)
	}
}

func TestNextCommand(t *testing.T) {
	nodes := simulate(t, fabric.Stream{From: 2, To: 1, Out: fabric.Drop(30)})
	nodes[1].Host, nodes[1].Captures = "-x; rm", []string{"/it's here/a.pcap"}
	want := &fleet.Next{
		Why:     "Find where between -x; rm and node1 the packets go missing",
		Fetch:   []string{`scp '_-x__rm:/it'\''s here/a.pcap' _-x__rm-a.pcap`, "scp node1:/data/node1.pcapng node1.pcapng"},
		Command: "roce-pcap compare _-x__rm=_-x__rm-a.pcap node1=node1.pcapng",
	}
	if diff := cmp.Diff(want, merge(t, nodes).Next); diff != "" {
		t.Error(diff)
	}
	if got := merge(t, nodes[:1]).Next.Command; got != "roce-pcap analyze --host 10.0.0.2 node1.pcapng" {
		t.Errorf("with one capture, the command is %s", got)
	}
}

func TestUnusableFilesAreNamedAndTheRestMerged(t *testing.T) {
	good := save(t, simulate(t, fabric.Mesh(2)...))
	text, err := os.ReadFile(good[0])
	if err != nil {
		t.Fatal(err)
	}
	for why, content := range map[string]string{
		"is empty":               "\n",
		"damaged JSON at byte":   string(text[:len(text)/2]),
		"not a JSON report":      "\xd4\xc3\xb2\xa1",
		"not a roce-pcap report": `{"name": "left-pad", "findings": 3}`,
		"needs a newer":          `{"schema": 2, "command": "analyze", "flows": "new"}`,
		`a report of "fleet"`:    `{"schema": 1, "command": "fleet"}`,
		"no totals":              `{"schema": 1, "command": "analyze"}`,
		"no address":             `{"schema": 1, "command": "analyze", "totals": {}, "flows": [{}]}`,
		"cannot unmarshal":       `{"schema": 1, "command": "analyze", "totals": {"frames": -1}}`,
	} {
		bad := filepath.Join(t.TempDir(), "bad.json")
		if err := os.WriteFile(bad, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
		r := mergeFiles(t, append([]string{bad}, good...))
		if len(r.Reports) != 2 || len(r.Unreadable) != 1 || r.Unreadable[0].File != bad || !strings.Contains(r.Unreadable[0].Why, why) {
			t.Errorf("%d reports and %+v, want two and one that says %q", len(r.Reports), r.Unreadable, why)
		}
		if !finding.Reaches(rules.Judge(&rules.Facts{FleetFacts: rules.FleetFacts{Fleet: r}}), finding.Warning) {
			t.Errorf("%s: no warning", why)
		}
	}
}

func TestReportsSavedOnWindows(t *testing.T) {
	const text = `{"schema": 1, "command": "analyze", "totals": {}}` + "\r\n"
	for _, content := range []string{"\xef\xbb\xbf" + text, "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"} {
		file := filepath.Join(t.TempDir(), "a.json")
		if err := os.WriteFile(file, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
		if r := mergeFiles(t, []string{file}); len(r.Reports) != 1 {
			t.Errorf("not read: %+v", r.Unreadable)
		}
	}
}

// The files in testdata/schema1 are what the first release's collect wrote. Never write them again.
func TestSchema1StillOpens(t *testing.T) {
	listed, err := fleet.List([]string{"testdata/schema1"})
	files := listed.Reports
	if err != nil {
		t.Fatal(err)
	}
	r := mergeFiles(t, files)
	wantNamed(t, r, rules.SuspectHost, "node3")
	wantNamed(t, r, rules.NodeMissing, "node5")
	wantNamed(t, r, rules.MarkingOutlier, "node4")
	want := fleet.Counts{Frames: 4256, Bytes: 4281116, Losses: 15, Resends: 153, Marks: 8, CNPs: 8}
	if r.Totals != want || len(r.Unreadable) > 0 || r.Reports[0].Addresses[0] != netip.MustParseAddr("10.0.0.1") {
		t.Errorf("totals %+v, want %+v; unreadable: %v", r.Totals, want, r.Unreadable)
	}
}
