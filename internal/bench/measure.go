package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// usage is what one command cost.
type usage struct {
	Wall, CPU time.Duration
	Resident  int64 // peak, in bytes
}

// meterFlag makes this program run one command and print its usage. Linux
// starts a child's peak memory at its parent's, so the command must be the
// child of a process that has not made any inputs.
const meterFlag = "--meter"

// meter discards the command's output, and returns the exit status to end with.
func meter(args []string) int {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
	start := time.Now()
	err := cmd.Run()
	if err == nil {
		state := cmd.ProcessState
		err = json.NewEncoder(os.Stdout).Encode(usage{time.Since(start), state.UserTime() + state.SystemTime(), peakResident(state)})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// measure runs a command once. stdin may be nil.
func (b *bench) measure(stdin io.Reader, args ...string) (usage, error) {
	if slices.Contains(args, b.reportPath()) {
		_ = os.Remove(b.reportPath()) // so that no run pays for looking at the one before
	}
	var complaints bytes.Buffer
	cmd := exec.CommandContext(b.ctx, must(os.Executable()), append([]string{meterFlag}, args...)...)
	cmd.Stdin, cmd.Stderr = stdin, &complaints
	out, err := cmd.Output()
	if err != nil {
		return usage{}, fmt.Errorf("%s: %w: %.500s", strings.Join(args, " "), err, complaints.Bytes())
	}
	var u usage
	return u, json.Unmarshal(out, &u)
}

// race runs the commands in turn, so that a busy moment falls on all alike. The last of ours leaves its report.
// A first round warms the cache. It returns the median times and the highest memory.
func (b *bench) race(commands ...[]string) []usage {
	runs := make([][]usage, len(commands))
	for range 1 + b.runs {
		for i, args := range commands {
			runs[i] = append(runs[i], must(b.measure(nil, args...)))
		}
	}
	results := make([]usage, len(commands))
	for i := range runs {
		results[i] = typical(runs[i][1:])
	}
	return results
}

// mostOverBaseline is how much slower than an earlier build new features may leave a command.
const mostOverBaseline = 1.2

// raceBaseline is race, in which any baseline also runs the first command. It reports how the two compare.
func (b *bench) raceBaseline(commands ...[]string) []usage {
	if b.baseline == "" {
		return b.race(commands...)
	}
	times := b.race(slices.Concat([][]string{slices.Concat([]string{b.baseline}, commands[0][1:])}, commands)...)
	b.ratio("time against the baseline", times[1], times[0], mostOverBaseline)
	return times[1:]
}

func typical(runs []usage) usage {
	var walls, cpus []time.Duration
	var resident int64
	for _, u := range runs {
		walls, cpus, resident = append(walls, u.Wall), append(cpus, u.CPU), max(resident, u.Resident)
	}
	slices.Sort(walls)
	slices.Sort(cpus)
	return usage{walls[len(runs)/2], cpus[len(runs)/2], resident}
}

// reportPath is where the commands made by ours leave their report.
func (b *bench) reportPath() string { return filepath.Join(b.dir, "report.json") }

// lastReport reads what T asks for of the latest report.
func lastReport[T any](b *bench) (report T) {
	check(readJSON(b.reportPath(), &report))
	return report
}

// ours returns a roce-pcap command that writes a JSON report.
func (b *bench) ours(args ...string) []string {
	return slices.Concat([]string{b.binary}, args, []string{"--format", "json", "-o", b.reportPath()})
}

func tcpdump(file string) []string {
	return []string{"tcpdump", "-r", file, "-w", os.DevNull, "udp", "port", "4791"}
}

// onCores returns a command whose Go runtime uses that many cores.
func onCores(n int, args []string) []string {
	return append([]string{"env", fmt.Sprint("GOMAXPROCS=", n)}, args...)
}

// capped returns a command that is refused more than that much writable memory.
func capped(bytes int64, args []string) []string {
	return append([]string{"sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, bytes/1024), "sh"}, args...)
}
