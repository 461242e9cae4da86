package collect

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

func touch(t *testing.T, names ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, name := range names {
		if os.MkdirAll(filepath.Dir(name), 0o777) != nil || os.WriteFile(name, nil, 0o666) != nil {
			t.Fatal("cannot make ", name)
		}
	}
}

func describe(origins []fleet.Origin, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, o := range origins {
		parts = append(parts, o.Name()+"="+filepath.ToSlash(strings.Join(o.Captures, ",")))
	}
	return strings.Join(parts, " ")
}

func TestMatch(t *testing.T) {
	touch(t, "gpu-1-mlx5_0.pcap", "gpu-1-mlx5_1-2.pcap", "gpu-10-mlx5_0.pcap", "a/ring.1", "a/ring.2", "b/ring.1", "[x]/br-lan.pcap")
	for _, test := range []struct{ pattern, host, want string }{
		{"{host}-{device}.pcap", "", "gpu-1/mlx5_0=gpu-1-mlx5_0.pcap gpu-1/mlx5_1-2=gpu-1-mlx5_1-2.pcap gpu-10/mlx5_0=gpu-10-mlx5_0.pcap"},
		{"./{host}-{device}.pcap", "gpu-1", "gpu-1/mlx5_0=gpu-1-mlx5_0.pcap gpu-1/mlx5_1-2=gpu-1-mlx5_1-2.pcap"},
		{"{host}/ring.*", "", "a=a/ring.1,a/ring.2 b=b/ring.1"},
		{"[x]/{device}.pcap", "n", "n/br-lan=[x]/br-lan.pcap"},
		{"{host}.pcap", "gpu-2", "error: no capture matches gpu-2.pcap"},
	} {
		if got := describe(Match(test.pattern, test.host)); got != test.want {
			t.Errorf("%s on %q:\n got %s\nwant %s", test.pattern, test.host, got, test.want)
		}
	}
}

func TestLocal(t *testing.T) {
	touch(t, "a.pcap.gz", "x=y.pcapng", "old/a.pcap")
	for args, want := range map[string]string{
		"a.pcap.gz x=y.pcapng a.pcap.gz":     "a=a.pcap.gz x=y=x=y.pcapng",
		"n/rxe0=a.pcap.gz n/rxe0=old/a.pcap": "n/rxe0=a.pcap.gz,old/a.pcap",
		"a.pcap.gz old/a.pcap":               "would both be host a",
		"n=absent.pcap":                      "absent.pcap",
	} {
		if got := describe(Local(strings.Fields(args))); !strings.Contains(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", args, got, want)
		}
	}
}

func listening(hosts ...string) (*step, map[string][]message) {
	got := map[string][]message{}
	s := &step{nodes: map[string]*progress{}, byTask: map[string]*progress{}}
	s.onMessage = func(host string, m message) { got[host] = append(got[host], m) }
	for _, host := range hosts {
		s.nodes[host] = &progress{host: host}
	}
	return s, got
}

func TestReportsSurviveSrunsOutput(t *testing.T) {
	var noise strings.Builder
	for range 400 {
		noise.WriteString(rand.Text())
	}
	text := []byte(`{"noise":"<` + noise.String() + `>"}`)
	lines := map[string][]string{}
	for _, host := range []string{"a", "b", "c"} {
		var out bytes.Buffer
		node := Node{host, &out}
		if node.Hello(time.Now(), nil) != nil || node.Add(fleet.Origin{Device: "rxe0"}, text) != nil || node.Done() != nil {
			t.Fatal("cannot send")
		}
		lines[host] = strings.SplitAfter(out.String(), "\n")
	}
	lines["c"][3] = "" // lost on the way

	s, got := listening("a", "b", "c")
	w := &lineWriter{take: s.takeOutput}
	for i := range lines["a"] {
		if len(lines["a"][i]) > 1000 {
			t.Fatalf("a line of %d bytes would be split", len(lines["a"][i]))
		}
		all := fmt.Sprintf("0: %swelcome to the cluster\n1: %s2: %s", lines["a"][i], lines["b"][i], lines["c"][i])
		for piece := range slices.Chunk([]byte(all), 97) {
			_, _ = w.Write(piece)
		}
	}
	for _, host := range []string{"a", "b"} {
		if len(got[host]) != 3 || !bytes.Equal(got[host][1].Report, text) || !s.nodes[host].done {
			t.Errorf("%s: %d messages came through", host, len(got[host]))
		}
	}
	if len(got["c"]) != 2 || !strings.Contains(s.failure("c"), "damaged") {
		t.Errorf("c: %d messages, and the failure %q", len(got["c"]), s.failure("c"))
	}
}

func FuzzSrunOutput(f *testing.F) {
	var out bytes.Buffer
	_ = Node{"a", &out}.Add(fleet.Origin{Device: "rxe0"}, []byte("{}"))
	f.Add(out.Bytes())
	f.Add([]byte("srun: error: a: task 0: Killed\n 0: roce-pcap/1 a . AAAA\n"))
	f.Fuzz(func(t *testing.T, output []byte) {
		s, _ := listening("a", "b")
		_, _ = (&lineWriter{take: s.takeOutput}).Write(output)
		_, _ = (&lineWriter{take: s.takeError}).Write(output)
		if s.failure("a") == "" {
			t.Error("a failure has no reason")
		}
	})
}

func TestANodeIsMissingUntilAllItsDevicesReport(t *testing.T) {
	folder, err := NewFolder(t.TempDir(), "test")
	if err != nil || folder.expect("a") != nil {
		t.Fatal(err)
	}
	in := inbox{folder: folder, owed: map[string][]string{}, heard: map[string]bool{}}
	in.take("a", message{Devices: []string{"x/1", "x_1"}})
	for i, want := range [][]string{{"a-x_1.json", "a.missing.json"}, {"a-x_1.json", "a-x_1~2.json"}} {
		in.take("a", message{Origin: &fleet.Origin{Host: "../b", Device: []string{"x/1", "x_1"}[i]}, Report: []byte("{}")})
		got, _ := fs.Glob(os.DirFS(folder.Dir), "*")
		if diff := cmp.Diff(want, got); diff != "" || in.err != nil {
			t.Error(diff, in.err)
		}
	}
}

func TestEncodeBoundsTheFlows(t *testing.T) {
	whole := &report.Report{Result: &analyze.Result{Flows: make([]analyze.Flow, maxFlows+5)}}
	text, err := Encode(whole, fleet.Origin{Host: "a"})
	var small struct {
		Flows   []json.RawMessage
		Omitted analyze.Omitted
	}
	if err != nil || json.Unmarshal(text, &small) != nil || len(small.Flows) != maxFlows || small.Omitted.Flows != 5 {
		t.Errorf("%d flows and %d omitted: %v", len(small.Flows), small.Omitted.Flows, err)
	}
}
