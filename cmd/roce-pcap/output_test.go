package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

const committed = "../../testdata/pcaps/"

// reportingRuns lists a run of every reporting command on all the input that the project has for it.
func reportingRuns(t *testing.T) [][]string {
	var runs [][]string
	captures, _ := filepath.Glob(committed + "*/*/*.pcap.gz")
	for _, name := range captures {
		runs = append(runs, []string{"analyze", name, "--link-speed", "100G"})
		dir := filepath.Dir(name) + "/"
		if filepath.Base(name) != "b.pcap.gz" {
			continue
		}
		comparison := []string{"compare", dir + "a.pcap.gz", name}
		if _, err := os.Stat(dir + "b.before.txt"); err == nil {
			dumps := "b=" + dir + "b.before.txt," + dir + "b.after.txt"
			comparison = append(comparison, "--counters", dumps)
			runs = append(runs, []string{"counters", "diff", dumps})
		}
		runs = append(runs, comparison)
	}
	for _, incident := range scenario.Incidents() {
		runs = append(runs, []string{"demo", incident.Name})
	}
	reports := t.TempDir()
	for _, host := range []string{"a", "b"} {
		outputOf(t, "analyze", committed+"softroce/write-loss/"+host+".pcap.gz", "-o", filepath.Join(reports, host+".json"))
	}
	return append(runs, []string{"fleet", reports})
}

func outputOf(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, &stderr)
	}
	return out
}

func TestEveryCommandInEveryFormat(t *testing.T) {
	t.Parallel()
	schema, err := jsonschema.NewCompiler().Compile("../../docs/report.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text []byte) error {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err != nil {
			return err
		}
		return schema.Validate(value)
	}
	for _, args := range reportingRuns(t) {
		if err := validate(outputOf(t, append(args, "--format", "json")...)); err != nil {
			t.Errorf("%v: %v", args, err)
		}
		if page := outputOf(t, append(args, "--format", "html")...); !bytes.HasSuffix(page, []byte("</html>\n")) || bytes.Contains(page, []byte("No connection is plotted")) {
			t.Errorf("%v: the page is not whole", args)
		}
		if lines := bytes.Count(outputOf(t, append(args, "--format", "markdown")...), []byte("\n")); lines < 5 || lines > 70 {
			t.Errorf("%v: the ticket has %d lines", args, lines)
		}
	}

	sound := string(outputOf(t, "analyze", committed+"softroce/write-loss/b.pcap.gz", "--format", "json"))
	for _, c := range []struct {
		old, changed string
		valid        bool
	}{
		{`"schema": 1`, `"added_later": 0, "schema": 1`, true},
		{`"schema": 1`, `"schema": 2`, false},
		{`"severity": "`, `"severity": "very `, false},
		{`"roce_frames": `, `"roce_frames": null, "was": `, false},
	} {
		if err := validate([]byte(strings.Replace(sound, c.old, c.changed, 1))); (err == nil) != c.valid {
			t.Errorf("with %s: %v", c.changed, err)
		}
	}
}

func TestInterruptedRunStillWritesItsReport(t *testing.T) {
	dir, names := t.TempDir(), []string{committed + "softroce/write-loss/b.pcap.gz"}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	output, analysis := addOutputFlags(flags), addAnalyzeFlags(flags)
	output.Path, output.Evidence, output.Warn = filepath.Join(dir, "r.html"), filepath.Join(dir, "e.pcapng"), t.Logf
	if err := output.check(names); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	r, err := analysis.files(ctx, names)
	interrupt()
	if err != nil {
		t.Fatal(err)
	}
	if err := output.Write(ctx, r); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(output.Path)
	for _, want := range []string{"packet-loss", "No connection is plotted: reading was interrupted", "not hashed: the run was interrupted"} {
		if !bytes.Contains(page, []byte(want)) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if _, err := os.Stat(output.Evidence); err == nil {
		t.Error("an evidence file was written")
	}
}
