//go:build slurm && linux

package slurm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
)

// nodeCount is the size of the cluster that slurm.sh makes.
const nodeCount = 6

// cluster is a folder with the program in it, where a script runs on a new cluster.
type cluster struct {
	*testing.T
	dir string
}

func newCluster(t *testing.T) cluster {
	c := cluster{t, t.TempDir()}
	build := exec.Command("go", "build", "-o", c.dir+"/", "../../cmd/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	return c
}

func (c cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c cluster) write(name, text string) {
	c.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(c.path(name)), 0o755), os.WriteFile(c.path(name), []byte(text), 0o755)); err != nil {
		c.Fatal(err)
	}
}

// prelude gives a script start_job, which sets $job to a running job that keeps every CPU of every node busy.
const prelude = `set -eu
start_job() {
  job=$(sbatch --parsable -N6 --no-kill -o /dev/null --wrap "srun --no-kill sh -c 'touch $PWD/up.\$SLURMD_NODENAME; exec sleep 300'")
  until [ "$(ls up.* 2>/dev/null | wc -l)" = 6 ]; do sleep 0.2; done
}
`

// run returns the script's output. Everything that it starts ends with the cluster's PID namespace.
func (c cluster) run(script string) string {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), 3*time.Minute)
	defer cancel()
	starter, err := filepath.Abs("slurm.sh")
	if err != nil {
		c.Fatal(err)
	}
	cmd := exec.CommandContext(ctx, starter, "bash", "-c", prelude+script)
	cmd.Dir, cmd.WaitDelay = c.dir, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLURM") }),
		"PATH="+c.dir+":"+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	c.Logf("%s", out)
	if err != nil {
		c.Fatalf("the script failed: %v", err)
	}
	return string(out)
}

// merged is what the tests read of fleet's report.
type merged struct {
	Findings []finding.Finding
	Fleet    fleet.Result
}

func (c cluster) fleet(folder string) merged {
	c.Helper()
	var m merged
	if err := json.Unmarshal(c.shell("roce-pcap fleet --format json "+folder), &m); err != nil {
		c.Fatal(err)
	}
	return m
}

func (c cluster) shell(line string) []byte {
	c.Helper()
	var complaints bytes.Buffer
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stderr = c.dir, append(os.Environ(), "PATH="+c.dir+":"+os.Getenv("PATH")), &complaints
	out, err := cmd.Output()
	if err != nil {
		c.Fatalf("%s: %v\n%s", line, err, complaints.Bytes())
	}
	return out
}

// wantHosts checks the hosts that the warnings of one ID name.
func (c cluster) wantHosts(m merged, id string, want ...string) {
	c.Helper()
	var got []string
	for _, f := range m.Findings {
		if f.ID == id && f.Severity != finding.Info {
			got = append(got, f.Hosts...)
		}
	}
	if !slices.Equal(got, want) {
		c.Errorf("%s names %v, want %v", id, got, want)
	}
}

// wantMissing checks who gave no report, and a part of each reason.
func (c cluster) wantMissing(m merged, reasons map[string]string) {
	c.Helper()
	for _, s := range m.Fleet.Missing {
		if want, ok := reasons[s.Name()]; !ok || !strings.Contains(s.Failure, want) {
			c.Errorf("%s is missing because %q; want %v", s.Name(), s.Failure, reasons)
		}
	}
	if len(m.Fleet.Missing) != len(reasons) {
		c.Errorf("missing: %v, want %v", m.Fleet.Missing, reasons)
	}
}

func (c cluster) wantReports(m merged, want string) {
	c.Helper()
	var got []string
	for _, s := range m.Fleet.Reports {
		got = append(got, fmt.Sprint(s.Name(), s.Addresses))
	}
	if strings.Join(got, " ") != want {
		c.Errorf("reports from %v, want %s", got, want)
	}
}
