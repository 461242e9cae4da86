package runs

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// firstRelease is a report from before the account of time, cut down to one flow.
const firstRelease = `{"schema": 1, "verdict": {"level": "clean"}, "findings": [], "capture": {"duration_ns": 1000000},
"flows": [{"src": "10.0.0.1", "dst": "10.0.0.2", "payload_bytes": 1000000, "classes": [{"kind": "data", "dscp": 26, "ecn": 2, "frames": 250}]}],
"connections": [{"src": "10.0.0.2", "dst": "10.0.0.1", "path_mtu": 4096, "ack_latency_ns": {"count": 5, "min": 1, "mean": 4000, "max": 9000}}]}`

func TestReportsOfTheFirstReleaseCompare(t *testing.T) {
	good, err := decodeReport(strings.NewReader(firstRelease))
	if err != nil {
		t.Fatal(err)
	}
	bad, err := decodeReport(strings.NewReader(strings.NewReplacer(`"duration_ns": 1`, `"duration_ns": 2`, "4096", "1024", `"dscp": 26`, `"dscp": 0`).Replace(firstRelease)))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range Compare(good, bad).Measures {
		if m.Changed > 0 {
			got = append(got, m.Good+" to "+m.Bad)
		} else if m.Compared == 0 {
			got = append(got, m.Name+" unknown")
		}
	}
	if want := "8 Gb/s to 4 Gb/s; account of time unknown; DSCP 26 ECT to DSCP 0 ECT; 4096 to 1024; pause unknown"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReadReport(t *testing.T) {
	for content, want := range map[string]string{
		"\xef\xbb\xbf\r\n" + firstRelease: "",
		firstRelease[:100]:                "cut short",
		`{"name": 1}`:                     "not a report",
		`{"schema": 2}`:                   "later release",
		`{"schema": 1, "hops": []}`:       "not the report of one capture",
		"\n\r\r\n{\x00\x00\x00":           "no report",
	} {
		path := filepath.Join(t.TempDir(), "run")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got := ""
		if _, isReport, err := ReadReport(path); !isReport {
			got = "no report"
		} else if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%.20q: got %q, want %q", content, got, want)
		}
	}
}

func FuzzReport(f *testing.F) {
	f.Add([]byte(firstRelease))
	f.Add([]byte(`{"schema":1,"flows":[{"payload_bytes":1,"pace":{},"incidents":{"loss":null}}],"connections":[{"payload_bytes":1,"time":{"duration_ns":1}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		run, err := decodeReport(bytes.NewReader(data))
		if err != nil {
			return
		}
		for _, m := range Compare(run, run).Measures {
			if m.Worse > 0 {
				t.Errorf("%s is worse than itself", m.Name)
			}
		}
	})
}
