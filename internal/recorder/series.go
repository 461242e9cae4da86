package recorder

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// statisticsRoom is left at the end of each file for the drop counts.
const statisticsRoom = 256

// Output says where frames go.
type Output struct {
	Path  string
	Force bool // overwrite what is there
	// FileSize, in bytes, turns rotation on; Files then bounds how many are kept.
	FileSize    int64
	Files       int
	Application string // the program and its version
}

// checkFree fails if the output would overwrite a file, or mix with the parts of another run.
func (o Output) checkFree() error {
	switch {
	case o.FileSize > 0 && isStream(o.Path):
		return fmt.Errorf("%s is not a regular file, so it cannot be rotated", o.Path)
	case o.Force:
		return nil
	case o.FileSize == 0:
		return checkPathFree(o.Path)
	}
	if parts := earlierParts(o.Path); len(parts) > 0 {
		return describe(parts[0], fs.ErrExist)
	}
	return nil
}

// series writes one file, or rotated ones that each open alone. Each holds the
// drops of its own time, so that theirs add up. The counters from before are
// in the first, and those from after in the last.
//
// Its file takes every write, so the errors of the layers above are ignored
// wherever they could only come from below.
type series struct {
	Output
	source *live.Source

	file   *file
	writer *capture.Writer
	given  uint64 // frames given to this file
	room   int64  // bytes left in it
	failed error  // to start the next file

	kept         []string
	removed      int
	frames       uint64 // in the finished files
	bytes        int64
	kernel, nic  uint64 // drops recorded in the finished files
	snapshotSize int
}

func newSeries(output Output, source *live.Source) (*series, error) {
	s := &series{Output: output, source: source}
	if s.FileSize > 0 && s.Force {
		for _, part := range earlierParts(s.Path) {
			if err := os.Remove(part); err != nil {
				return nil, describe(part, err)
			}
		}
	}
	if err := s.begin(); err != nil {
		return nil, err
	}
	return s, nil
}

// begin starts the next file. One that cannot even hold its header is not left behind.
func (s *series) begin() error {
	path := s.Path
	if s.FileSize > 0 {
		path = partName(path, s.removed+len(s.kept)+1)
	}
	f, err := create(path, s.Force)
	if err != nil {
		return err
	}
	writer, _ := capture.NewWriter(f, capture.Section{Application: s.Application, Comment: commentOn(s.source.Device())})
	_ = writer.AddInterface(s.source.Inputs()[0].Interfaces[0])
	f.flush()
	if f.fault != nil {
		f.discard()
		return f.fault
	}
	s.file, s.writer, s.given, s.room = f, writer, 0, s.FileSize-f.size-statisticsRoom
	s.kept = append(s.kept, path)
	s.reserve()
	return nil
}

func commentOn(device live.Device) string {
	comment := fmt.Sprintf("Captured on %s of %s.", device.Name, HostName())
	if device.Backend == "libpcap" {
		comment += " The RDMA sniffer does not count its drops, so a gap in this file is no proof of loss on the network."
	}
	return comment
}

// reserve allows for the second snapshot's numbers being longer than the first's.
func (s *series) reserve() { s.file.reserve(statisticsRoom + 2*s.snapshotSize) }

// storeBefore stores the first snapshot.
func (s *series) storeBefore(snapshot []byte) error {
	s.snapshotSize, s.room = len(snapshot), s.room-int64(len(snapshot))-statisticsRoom
	defer s.reserve()
	defer s.flush()
	return s.writer.Attach(counters.AttachmentBefore, snapshot)
}

func (s *series) write(record *capture.Record) {
	size := int64(packetSize(record))
	if s.FileSize > 0 && s.room < size && s.given > 0 {
		if s.failed = s.rotate(); s.failed != nil {
			return
		}
	}
	s.room -= size
	s.given++
	s.file.writePacket(record)
}

func (s *series) flush() { s.file.flush() }

// fault returns why frames can no longer be written.
func (s *series) fault() error {
	if s.failed != nil {
		return s.failed
	}
	return s.file.fault
}

// rotate leaves the current file open if the next cannot be begun, so that finish can end it.
func (s *series) rotate() error {
	stats := s.source.Stats()
	s.recordDrops(stats, time.Now())
	s.flush()
	full := s.file
	if err := cmp.Or(full.fault, s.removeOldest(1)); err != nil {
		return err
	}
	if err := s.begin(); err != nil {
		return err
	}
	s.kernel, s.nic = orZero(stats.KernelDropped)+stats.QueueDropped, orZero(stats.InterfaceDropped)
	return cmp.Or(s.close(full), s.removeOldest(0))
}

// removeOldest makes room for that many more files, but never by removing the newest.
func (s *series) removeOldest(more int) error {
	for s.Files > 0 && len(s.kept) > max(s.Files-more, 1) {
		// The user may have moved it away, which is as good.
		if err := os.Remove(s.kept[0]); err != nil && !os.IsNotExist(err) {
			return describe(s.kept[0], err)
		}
		s.kept, s.removed = s.kept[1:], s.removed+1
	}
	return nil
}

// recordDrops writes this file's share of the drops. Those that cannot be known are left out.
func (s *series) recordDrops(stats live.Stats, at time.Time) {
	record := capture.Statistics{Time: at.UnixNano()}
	if stats.Dropped() != nil {
		record.KernelDrops = new(orZero(stats.KernelDropped) + stats.QueueDropped - s.kernel)
	}
	if stats.InterfaceDropped != nil && *stats.InterfaceDropped >= s.nic {
		record.InterfaceDrops = new(*stats.InterfaceDropped - s.nic)
	}
	s.room -= statisticsRoom
	_ = s.writer.WriteStatistics(0, record)
}

func orZero(n *uint64) uint64 {
	if n == nil {
		return 0
	}
	return *n
}

// finish ends the last file, and fills in the summary's account of the files. taken counts the frames that it should have got.
func (s *series) finish(end ending, taken uint64, summary *Summary) {
	s.flush()
	fault := s.fault()
	summary.QueueDropped += taken - s.frames - s.file.frames
	if s.file.mend() {
		s.recordDrops(summary.Stats, end.at)
		stored := end.counters != nil && s.writer.Attach(counters.AttachmentAfter, end.counters) == nil
		s.flush()
		summary.Counters = stored && s.file.fault == nil && s.removed == 0
		fault = cmp.Or(fault, s.file.fault)
	}
	summary.Fault = cmp.Or(summary.Fault, fault, s.close(s.file))
	summary.Path, summary.Frames, summary.Bytes, summary.Removed = s.file.path, s.frames, s.bytes, s.removed
	if s.file.regular && s.Path != Stdout {
		summary.Files = s.kept
	}
	if len(s.kept) > 1 {
		summary.Path = partsPattern(s.Path)
	}
}

func (s *series) close(f *file) error {
	f.mend()
	s.frames, s.bytes = s.frames+f.frames, s.bytes+f.size
	return describe(f.path, f.Close()) // a network file system may report a full disk only now
}
