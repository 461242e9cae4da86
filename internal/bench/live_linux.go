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

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
	"github.com/roce-pcap/roce-pcap/internal/testkit/veth"
)

// tcpdumpTimeout is how long tcpdump leaves its last frames in the kernel's buffer, and a margin.
const tcpdumpTimeout = 1200 * time.Millisecond

// captureCosts are CPU times in nanoseconds, one for each run.
type captureCosts struct {
	fixed []float64 // to start and to stop the capturing process
	own   []float64 // of that process while frames flow, for each frame in the file
	// withSender adds the sending process's for each frame. On a veth pair that also pays for the
	// kernel's side of the capture: the filter, and the copy into the ring.
	withSender []float64
}

// liveCapture holds the CPU that a captured frame costs against tcpdump's, with
// the same size of buffer and a snap length that leaves tcpdump the same bytes.
func liveCapture(b *bench) {
	count := b.scaled(2_000_000)
	b.heading("Live capture: %s of 1 KiB over a veth pair, headers to a file", human.Count(count, "frame"))
	if os.Geteuid() != 0 {
		b.note("not measured", "it needs root")
		return
	}
	link := must(veth.New("cap0"))
	defer func() { check(link.Close()) }()
	file, card := filepath.Join(b.dir, "live.capture"), b.newFakeCard(count)
	var ours, theirs captureCosts
	var sniffing, withKernel []float64
	for run := range b.runs {
		b.captureOnce(&ours, link, file, count, b.binary, "capture", "-i", "cap0", "-w", file)
		b.captureOnce(&theirs, link, file, count,
			"tcpdump", "-i", "cap0", "-w", file, "-Z", "root", "-B", "65536", "-s", "70", "udp", "dst", "port", "4791")
		unseen := must(send(link, count))
		withKernel = append(withKernel, theirs.withSender[run]-float64(unseen)/float64(count))
		sniffing = append(sniffing, b.sniffOnce(card, file, count))
	}
	text, ratio := medianRatio(ours.own, theirs.own)
	b.aim("CPU a frame, times tcpdump -w's", text, "at most 1", ratio <= 1)
	text, _ = medianRatio(ours.withSender, theirs.withSender)
	b.note("with the sender and the kernel", text)
	text, _ = medianRatio(ours.fixed, theirs.fixed)
	b.note("CPU to start and stop", text)

	b.heading("The verbs sniffer: %s of 4 KiB at 100 Gb/s from a fake card, headers to a file", human.Count(count, "frame"))
	text, ratio = medianRatio(sniffing, theirs.own)
	b.aim("CPU a frame, times tcpdump -w's", text, "at most 0.5", ratio <= 0.5)
	text, _ = medianRatio(sniffing, withKernel)
	b.note("with the kernel's work for tcpdump", text)
}

// captureOnce adds one run of a command to its costs.
func (b *bench) captureOnce(costs *captureCosts, link *veth.Link, file string, count int, command ...string) {
	defer os.Remove(file)
	cmd := link.Near.Command(command...)
	stderr := must(cmd.StderrPipe())
	check(cmd.Start())
	var err error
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
		check(fmt.Errorf("%s: %w", command[0], err))
	}
	own := float64(capturing) / float64(b.countFrames(file))
	costs.fixed = append(costs.fixed, float64(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()-capturing))
	costs.own, costs.withSender = append(costs.own, own), append(costs.withSender, own+float64(sending)/float64(count))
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

func (b *bench) countFrames(file string) int {
	source := b.open(file)
	defer source.Close()
	for frames := 0; ; frames++ {
		if _, err := source.Next(); errors.Is(err, io.EOF) && frames > 0 {
			return frames
		} else if err != nil {
			check(fmt.Errorf("after %d frames: %w", frames, err))
		}
	}
}
