// Package recorder saves a live capture, with the counters around it, as pcapng.
// Whatever ends a recording, its files are valid up to their last whole frame.
package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/counters/host"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
	"github.com/roce-pcap/roce-pcap/internal/stats"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

const (
	// flushPeriod bounds what SIGKILL can cost, and how late a pipe's reader gets a frame.
	flushPeriod = 200 * time.Millisecond
	// dropsPeriod is how often the drops are read, which costs as much as a few thousand frames.
	dropsPeriod = time.Second
)

// Selection narrows a capture as it narrows an analysis. Frames that are not RoCE belong to every host.
type Selection struct {
	Hosts []netip.Prefix
	QPs   []uint32
}

// String writes the selection as its flags.
func (s Selection) String() string {
	var flags []string
	for _, network := range s.Hosts {
		flags = append(flags, "--host "+network.String())
	}
	for _, qp := range s.QPs {
		flags = append(flags, fmt.Sprintf("--qp %#x", qp))
	}
	return strings.Join(flags, " ")
}

// Job says what to record, and where.
type Job struct {
	Device string
	Live   live.Options
	Output
	Selection Selection
	// Count ends the recording after that many frames; 0 for no limit.
	Count uint64
	// Siblings are the devices that are recorded at the same time.
	Siblings []string
	// Tell gets what the user should hear at once. Any goroutine may call it.
	Tell func(string)
}

// Summary accounts for a finished recording.
type Summary struct {
	Device live.Device
	// Path names the output, as a shell pattern if it is several files.
	Path string
	// Files are the regular ones that remain, oldest first; Removed counts the ones that rotation deleted.
	Files   []string
	Removed int
	// Frames and Bytes were written, to removed files too.
	Frames   uint64
	Bytes    int64
	Duration time.Duration
	// Stats counts as QueueDropped the frames that could not be written, too.
	live.Stats
	// Setup is what the card granted to the verbs back end.
	Setup *sniffer.Setup
	// Unselected counts the frames that the selection left out.
	Unselected uint64
	// RoCEFrames and PortPackets are the RDMA port's traffic, as seen and as it counted it.
	RoCEFrames  uint64
	PortPackets stats.Maybe[uint64]
	// Counters says that the files hold both snapshots.
	Counters     bool
	ReachedCount bool
	// Fault is what ended the recording before its time, if anything did.
	Fault error
}

// Recording is a capture on one device. Open its series, then call Start and Run in turn, or Abandon before Run.
type Recording struct {
	job     Job
	source  *live.Source
	lookout *Lookout
	series  *series
	began   time.Time
	checked time.Time // when the drops were last read
	counted bool      // the first snapshot is stored

	decoder  *decode.Decoder
	packet   decode.Packet
	classify bool // whether frames still need decoding
	metered  bool
	roce     uint64
	taken    uint64

	selector   *analyze.Analyzer // nil if every frame is wanted
	unselected uint64

	// The frames taken and those known to be lost, as of a moment ago, for any goroutine.
	progressFrames, progressDrops atomic.Uint64
}

// Open opens the device and checks the file's name, so that a refusal leaves nothing changed.
func Open(job Job) (*Recording, error) {
	job.Live.Sysfs = cmp.Or(job.Live.Sysfs, sysfs.Root)
	source, err := live.Open(job.Device, job.Live)
	if err != nil {
		return nil, err
	}
	if err := job.checkFree(); err != nil {
		_ = source.Close()
		return nil, err
	}
	r := &Recording{job: job, source: source, classify: true, decoder: decode.NewDecoder(decode.Options{Port: job.Live.Port})}
	if s := job.Selection; len(s.Hosts)+len(s.QPs) > 0 {
		r.selector = analyze.New(analyze.Options{Hosts: s.Hosts, QPs: s.QPs, Port: job.Live.Port, Rows: 1})
	}
	r.series = &series{Output: job.Output, source: source, stats: source.Stats, selection: job.Selection.String()}
	r.lookout = NewLookout(job.Live.Sysfs, source.Device(), job.Siblings)
	_, r.metered = r.lookout.own()
	r.passOnNotices()
	return r, nil
}

// Abandon closes a recording that never ran, and removes its empty file.
func (r *Recording) Abandon() {
	if r.series.file != nil {
		r.series.file.discard()
	}
	_ = r.source.Close()
}

// Start stores the counters and begins to capture, at that time or, if it has passed, at once.
func (r *Recording) Start(ctx context.Context, at time.Time) error {
	if time.Until(at) > 0 {
		// A trial shows how early to begin for the snapshot to end on time.
		trial := time.Now()
		_, _ = r.snapshot()
		if err := sleepUntil(ctx, at.Add(-time.Since(trial)*3/2)); err != nil {
			return err
		}
	}
	before, err := r.snapshot()
	if err == nil {
		err = r.series.storeBefore(before)
	}
	if r.counted = err == nil; !r.counted && r.source.Device().RDMA != "" { // a plain netdev often has no counters
		r.job.Tell("no counters are stored: " + err.Error())
	}
	if err := sleepUntil(ctx, at); err != nil {
		return err
	}
	r.lookout.Start()
	r.began = time.Now()
	return r.source.Start()
}

func (r *Recording) snapshot() ([]byte, error) {
	name := r.job.Device
	if port := r.source.Device().RDMA; port != "" {
		if name = port; !strings.Contains(port, ":") {
			name += ":1" // the bare name would stand for all the device's ports
		}
	}
	snapshot, err := host.Take(r.job.Live.Sysfs, name)
	if err != nil {
		return nil, err
	}
	return snapshot.JSON()
}

// sleepUntil follows the wall clock, which may be set while it waits.
func sleepUntil(ctx context.Context, at time.Time) error {
	for ctx.Err() == nil && time.Until(at) > 0 {
		select {
		case <-time.After(min(time.Until(at), time.Second)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// ending is what was read at the moment when the capture stopped.
type ending struct {
	at          time.Time
	portPackets stats.Maybe[uint64]
	counters    []byte
}

// Run records until ctx ends, the count is reached or something fails. It then finishes the files and closes the device.
func (r *Recording) Run(ctx context.Context) Summary {
	defer r.source.Close()
	ctx, stop := context.WithCancel(ctx)
	var end ending
	var helpers sync.WaitGroup
	helpers.Go(func() { r.lookout.Run(ctx, r.job.Tell) })
	helpers.Go(func() { // apart from the writing, which a slow disk can hold up long past the stop
		<-ctx.Done()
		end = r.stop()
	})
	fault := r.copyFrames()
	stop()
	if fault != nil {
		r.discardRest()
	}
	helpers.Wait()
	r.passOnNotices()
	r.lookout.Finish(r.job.Tell)

	s := Summary{Device: r.source.Device(), Duration: end.at.Sub(r.began), Stats: r.source.Stats()}
	s.RoCEFrames, s.PortPackets = r.roce, end.portPackets
	s.ReachedCount = r.job.Count > 0 && r.taken >= r.job.Count && fault == nil
	s.Fault, s.Setup, s.Unselected = fault, r.source.Setup(), r.unselected
	r.series.finish(end, r.taken, &s)
	return s
}

func (r *Recording) stop() ending {
	r.source.Stop()
	end := ending{at: time.Now()}
	if r.counted {
		end.counters, _ = r.snapshot() // a device that has vanished has none, and the summary says so
	}
	// This follows the snapshot, which waits out the kernel's cache of the counters.
	if m, ok := r.lookout.own(); ok {
		end.portPackets.Value, end.portPackets.Known = m.counted()
	}
	return end
}

// copyFrames returns nil at the count, or when the stopped source has been drained.
func (r *Recording) copyFrames() error {
	var due atomic.Bool // cheaper to look at than the clock
	timer := time.AfterFunc(flushPeriod, func() { due.Store(true) })
	defer timer.Stop()
	for r.job.Count == 0 || r.taken < r.job.Count {
		switch record, err := r.source.Next(); {
		case err == nil:
			if r.note(record) {
				r.series.write(record)
			}
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, capture.ErrIdle):
			return err
		}
		if due.Load() {
			due.Store(false)
			timer.Reset(flushPeriod)
			r.catchUp()
		}
		if fault := r.series.fault(); fault != nil {
			return fault
		}
	}
	return nil
}

// note counts a frame, and reports whether it is selected. Without a port
// counter to hold them against, frames are told apart only until the first RoCE frame.
func (r *Recording) note(record *capture.Record) bool {
	isRoCE, selected := false, true
	switch {
	case r.selector == nil && !r.classify:
	case r.selector == nil && sniffer.Locate(record.Data) > 0:
		isRoCE = true
	default:
		r.decoder.Decode(record, &r.packet)
		isRoCE = r.packet.Kind == decode.RoCE
		selected = r.selector == nil || r.selector.Add(&r.packet)&analyze.MarkUnselected == 0
	}
	if isRoCE {
		if r.roce++; r.roce == 1 {
			r.lookout.SawRoCE()
			r.classify = r.metered
		}
	}
	if selected {
		r.taken++
	} else {
		r.unselected++
	}
	return selected
}

// discardRest counts the frames that were captured and have nowhere to go.
func (r *Recording) discardRest() {
	for {
		if record, err := r.source.Next(); err == nil {
			r.note(record)
		} else if !errors.Is(err, capture.ErrIdle) {
			return
		}
	}
}

func (r *Recording) catchUp() {
	r.progressFrames.Store(r.taken)
	if now := time.Now(); now.Sub(r.checked) >= dropsPeriod {
		r.checked = now
		stats := r.source.Stats()
		if dropped := stats.Dropped(); dropped != nil && *dropped > r.progressDrops.Swap(*dropped) {
			r.series.recordDrops(stats, now) // so that they survive SIGKILL
		}
	}
	r.series.flush()
	r.passOnNotices()
}

func (r *Recording) passOnNotices() {
	for _, notice := range r.source.Notices() {
		r.job.Tell(notice)
	}
}
