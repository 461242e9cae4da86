package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
	"github.com/roce-pcap/roce-pcap/internal/testkit/veth"
)

// tcpdumpTimeout is how long tcpdump leaves its last frames in the kernel's buffer, and a margin.
const tcpdumpTimeout = 1200 * time.Millisecond

// captureCost is CPU time, in nanoseconds.
type captureCost struct {
	fixed float64 // to start and to stop the capturing process
	own   float64 // of that process while frames flow, for each frame in the file
	// sender is the sending process's for each frame. On a veth pair it also pays for the
	// kernel's side of the capture: the filter, and the copy into the ring.
	sender float64
}

// liveCapture holds the CPU that a captured frame costs against tcpdump's, with
// the same size of buffer and a snap length that leaves tcpdump the same bytes.
func liveCapture(b *bench) (err error) {
	count := b.scaled(2_000_000)
	b.heading("Live capture: %s of 1 KiB over a veth pair, headers to a file", human.Count(count, "frame"))
	if os.Geteuid() != 0 {
		b.note("not measured", "it needs root")
		return nil
	}
	link, err := veth.New("cap0")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, link.Close()) }()
	file := filepath.Join(b.dir, "live.capture")
	commands := [][]string{
		{b.binary, "capture", "-i", "cap0", "-w", file},
		{"tcpdump", "-i", "cap0", "-w", file, "-Z", "root", "-B", "65536", "-s", "70", "udp", "dst", "port", "4791"},
	}
	costs := make([][]captureCost, len(commands))
	for range b.runs {
		for i, command := range commands {
			cost, err := b.captureOnce(link, command, file, count)
			if err != nil {
				return fmt.Errorf("%s: %w", command[0], err)
			}
			costs[i] = append(costs[i], cost)
		}
	}
	against := func(of func(captureCost) float64) (text string, ratio float64) {
		median := func(runs []captureCost) float64 {
			slices.SortFunc(runs, func(a, b captureCost) int { return cmp.Compare(of(a), of(b)) })
			return of(runs[len(runs)/2])
		}
		ours, theirs := median(costs[0]), median(costs[1])
		return fmt.Sprintf("%.3g (%s / %s)", ours/theirs, human.Duration(int64(ours)), human.Duration(int64(theirs))), ours / theirs
	}
	text, ratio := against(func(c captureCost) float64 { return c.own })
	b.judge("CPU a frame, times tcpdump -w's", text, "at most 1", ratio <= 1)
	text, _ = against(func(c captureCost) float64 { return c.own + c.sender })
	b.note("with the sender and the kernel", text)
	text, _ = against(func(c captureCost) float64 { return c.fixed })
	b.note("CPU to start and stop", text)
	return nil
}

func (b *bench) captureOnce(link *veth.Link, command []string, file string, count int) (captureCost, error) {
	defer os.Remove(file)
	cmd := link.Near.Command(command...)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return captureCost{}, err
	}
	if err := cmd.Start(); err != nil {
		return captureCost{}, err
	}
	var sending, capturing time.Duration
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); strings.Contains(line, "ing on cap0") { // capturing, or listening
		frame := sample.Write(0, 1024)
		sending, capturing = cpuOf(os.Getpid()), cpuOf(cmd.Process.Pid)
		err = link.Far.Send(count, func(int) []byte { return frame })
		sending = cpuOf(os.Getpid()) - sending
		time.Sleep(tcpdumpTimeout)
		capturing = cpuOf(cmd.Process.Pid) - capturing
	} else {
		err = fmt.Errorf("it did not start: %s", line)
	}
	_ = cmd.Process.Signal(os.Interrupt) // Wait reports one that has already ended
	if err := errors.Join(err, cmd.Wait()); err != nil {
		return captureCost{}, err
	}
	frames, err := b.countFrames(file)
	spent := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return captureCost{float64(spent - capturing), float64(capturing) / float64(frames), float64(sending) / float64(count)}, err
}

// cpuOf reads a process's CPU clock, whose ID is made as clock_getcpuclockid(3) makes it.
func cpuOf(pid int) time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|2), &used) // if the process has gone, Wait says why
	return time.Duration(used.Nano())
}

func (b *bench) countFrames(file string) (int, error) {
	source, err := capture.Open(b.ctx, []string{file}, capture.Options{})
	if err != nil {
		return 0, err
	}
	defer source.Close()
	for frames := 0; ; frames++ {
		if _, err := source.Next(); errors.Is(err, io.EOF) && frames > 0 {
			return frames, nil
		} else if err != nil {
			return 0, fmt.Errorf("after %d frames: %w", frames, err)
		}
	}
}
