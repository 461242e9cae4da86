package main

import (
	"bufio"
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
	card, err := b.newFakeCard(count)
	if err != nil {
		return err
	}
	costs := make([][]captureCost, len(commands))
	var sniffing, withKernel []float64
	for range b.runs {
		for i, command := range commands {
			cost, err := b.captureOnce(link, command, file, count)
			if err != nil {
				return fmt.Errorf("%s: %w", command[0], err)
			}
			costs[i] = append(costs[i], cost)
		}
		unseen, err := send(link, count)
		if err != nil {
			return err
		}
		sniffed, err := b.sniffOnce(card, file, count)
		if err != nil {
			return fmt.Errorf("the sniffer: %w", err)
		}
		tcpdump := costs[1][len(costs[1])-1]
		sniffing, withKernel = append(sniffing, sniffed), append(withKernel, tcpdump.own+tcpdump.sender-float64(unseen)/float64(count))
	}
	each := func(runs []captureCost, of func(captureCost) float64) (values []float64) {
		for _, cost := range runs {
			values = append(values, of(cost))
		}
		return values
	}
	against := func(of func(captureCost) float64) (string, float64) {
		return medianRatio(each(costs[0], of), each(costs[1], of))
	}
	own := func(c captureCost) float64 { return c.own }
	text, ratio := against(own)
	b.aim("CPU a frame, times tcpdump -w's", text, "at most 1", ratio <= 1)
	text, _ = against(func(c captureCost) float64 { return c.own + c.sender })
	b.note("with the sender and the kernel", text)
	text, _ = against(func(c captureCost) float64 { return c.fixed })
	b.note("CPU to start and stop", text)

	b.heading("The verbs sniffer: %s of 4 KiB at 100 Gb/s from a fake card, headers to a file", human.Count(count, "frame"))
	text, ratio = medianRatio(sniffing, each(costs[1], own))
	b.aim("CPU a frame, times tcpdump -w's", text, "at most 0.5", ratio <= 0.5)
	text, _ = medianRatio(sniffing, withKernel)
	b.note("with the kernel's work for tcpdump", text)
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
		capturing = cpuOf(cmd.Process.Pid)
		sending, err = send(link, count)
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

// send returns the CPU time that sending the frames took.
func send(link *veth.Link, count int) (time.Duration, error) {
	frame, before := sample.Write(0, 1024), cpuOf(os.Getpid())
	err := link.Far.Send(count, func(int) []byte { return frame })
	return cpuOf(os.Getpid()) - before, err
}

func medianRatio(ourRuns, theirRuns []float64) (text string, ratio float64) {
	median := func(runs []float64) float64 { return slices.Sorted(slices.Values(runs))[len(runs)/2] }
	ours, theirs := median(ourRuns), median(theirRuns)
	return fmt.Sprintf("%.3g (%s / %s)", ours/theirs, human.Duration(int64(ours)), human.Duration(int64(theirs))), ours / theirs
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
