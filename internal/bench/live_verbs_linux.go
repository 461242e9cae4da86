package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fakeverbs"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

// framePeriod is the time of a 4 KiB frame at 100 Gb/s.
const framePeriod = 334 * time.Nanosecond

// fakeCard is a folder with the fake libibverbs, its sysfs and its frames, and the environment that selects them.
type fakeCard struct {
	dir string
	env []string
}

func (b *bench) newFakeCard(count int) fakeCard {
	dir := filepath.Join(b.dir, "card")
	port, frame := filepath.Join(dir, "class/infiniband/mlx5_0/ports/1"), sample.Write(0, 4096)
	card := fakeCard{dir, append(os.Environ(), "LD_LIBRARY_PATH="+dir, "FAKE_FRAMES="+dir+"/frames",
		"FAKE_REPEAT="+strconv.Itoa(count), "FAKE_PERIOD="+strconv.Itoa(int(framePeriod)))}
	check(errors.Join(
		os.RemoveAll(dir), os.MkdirAll(port+"/hw_counters", 0o777), fakeverbs.Build(dir),
		os.WriteFile(port+"/link_layer", []byte("Ethernet"), 0o666),
		os.WriteFile(port+"/hw_counters/out_of_buffer", []byte("0"), 0o666),
		os.WriteFile(port+"/hw_counters/rcvd_pkts", []byte("0"), 0o666), // so that frames are counted for the coverage, as on a card
		fakeverbs.WriteFrames(dir+"/frames", []capture.Record{{Data: frame, Length: uint32(len(frame))}})))
	return card
}

// sniffOnce returns the nanoseconds of CPU that both programs, the fake's own work included, spend on each frame in the file.
func (b *bench) sniffOnce(card fakeCard, file string, count int) float64 {
	defer os.Remove(file)
	// The start is put off, so that what it takes to open the device can be read first.
	start := time.Now().Add(2 * time.Second)
	cmd := exec.CommandContext(b.ctx, b.binary, "capture", "--sysfs", card.dir, "-i", "mlx5_0", "-w", file, "--start-at", start.Format(time.RFC3339Nano))
	cmd.Env = card.env
	lines := bufio.NewScanner(must(cmd.StderrPipe()))
	check(cmd.Start())
	for said := ""; !strings.Contains(said, "waiting"); said += lines.Text() {
		if !lines.Scan() || strings.Contains(said, "starting now") {
			_ = cmd.Process.Kill()
			check(errors.Join(errors.New("the sniffer did not wait for the start: "+said), cmd.Wait()))
		}
	}
	family := append(childrenOf(cmd.Process.Pid), cmd.Process.Pid)
	used := func() (total time.Duration) {
		for _, pid := range family {
			total += cpuOf(pid)
		}
		return total
	}
	before := used()
	time.Sleep(time.Until(start) + time.Duration(count)*framePeriod + tcpdumpTimeout)
	spent := used() - before
	_ = cmd.Process.Signal(os.Interrupt) // Wait reports one that has already ended
	if err := cmd.Wait(); err != nil || len(family) != 2 {
		check(errors.Join(err, fmt.Errorf("the sniffer ran as %d processes", len(family))))
	}
	return float64(spent) / float64(b.countFrames(file))
}

func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			children = append(children, child)
		}
	}
	return children
}
