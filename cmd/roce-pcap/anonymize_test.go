package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// TestAnonymisedOutputsHoldNothingOriginal asks for every output at once, and searches them all.
func TestAnonymisedOutputsHoldNothingOriginal(t *testing.T) {
	reports, _ := filepath.Abs("../../internal/fleet/testdata/schema1")
	ticket := filepath.Join(t.TempDir(), "site-oslo")
	if out, err := exec.Command(program, "demo", "ticket", "--save", ticket).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	captures, _ := filepath.Glob(ticket + "/*.pcapng")
	// The demos' and the stored reports' hosts, files, addresses and MACs.
	original := regexp.MustCompile(`(?i)site-oslo|schema1|\b(gpu|node|leaf)-?\d|\b10\.[012]\.0\.\d+\b|02:00:5e|\x02\x00\x5e\x00|\x0a[\x01\x02]\x00.\x0a[\x01\x02]\x00`)
	for name, args := range map[string][]string{
		"triage":  {"triage", ticket, "--evidence", "e.pcapng", "--trace", "trace.json"},
		"compare": {"demo", "three-points", "--evidence", "e.pcapng"},
		"storm":   {"demo", "pfc-storm", "--evidence", "e.pcapng"},
		"fleet":   {"fleet", reports},
		"diff":    {"diff", captures[0], captures[0]},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			run := func(more ...string) []byte {
				command := exec.Command(program, slices.Concat(args, more, []string{"--force"})...)
				command.Dir = dir
				out, err := command.Output()
				if err != nil {
					t.Fatalf("%v: %v", more, err)
				}
				return out
			}
			if !original.Match(run("--format", "json")) {
				t.Fatal("the pattern does not know this input")
			}
			dir = t.TempDir()
			outputs := map[string][]byte{}
			for _, format := range []string{"text", "json", "markdown", "html", "prometheus"} {
				outputs[format] = run("--anonymize", "--format", format, "--csv", ".")
			}
			files, _ := os.ReadDir(dir)
			for _, file := range files {
				outputs[file.Name()], _ = os.ReadFile(filepath.Join(dir, file.Name()))
			}
			for output, data := range outputs {
				if at := original.FindIndex(data); at != nil {
					t.Errorf("%s holds %q", output, data[max(at[0]-60, 0):min(at[1]+30, len(data))])
				}
			}
		})
	}
}

func TestEvidenceHoldsNoMemoryKey(t *testing.T) {
	const input = "../../testdata/pcaps/softroce/write-loss/b.pcap.gz"
	evidence := filepath.Join(t.TempDir(), "e.pcapng")
	if out, err := exec.Command(program, "analyze", input, "--evidence", evidence).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	memory := func(name string) []string {
		out, _ := exec.Command(program, "packets", name, "--format", "json").Output()
		return regexp.MustCompile(`"(rkey|address)":[^,]+`).FindAllString(string(out), -1)
	}
	original, sent := memory(input), memory(evidence)
	if len(sent) == 0 || slices.ContainsFunc(sent, func(field string) bool { return slices.Contains(original, field) }) {
		t.Errorf("the evidence holds %v", sent)
	}
	if data, _ := os.ReadFile(evidence); bytes.Contains(data, []byte("testdata")) {
		t.Error("the evidence names its input's folder")
	}
}

func TestAStoredReportsCountedHostsAreReplaced(t *testing.T) {
	dir := t.TempDir()
	before, after, stored := filepath.Join(dir, "0"), filepath.Join(dir, "1"), filepath.Join(dir, "r.json")
	for name, gaps := range map[string]string{before: "0", after: "9"} {
		if err := os.WriteFile(name, []byte("link rxe0/1 out_of_seq_request "+gaps+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const input = "../../testdata/pcaps/softroce/write-loss/b.pcap.gz"
	if out, err := exec.Command(program, "analyze", input, "--counters", "oslo="+before+","+after, "-o", stored).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, args := range [][]string{{"fleet", stored}, {"diff", input, stored}} {
		plain, _ := exec.Command(program, append(args, "--format", "json")...).Output()
		hidden, err := exec.Command(program, append(args, "--format", "json", "--anonymize")...).Output()
		if err != nil || !bytes.Contains(plain, []byte("oslo")) || bytes.Contains(hidden, []byte("oslo")) {
			t.Errorf("%s: %v\n%s", args[0], err, hidden)
		}
	}
}
