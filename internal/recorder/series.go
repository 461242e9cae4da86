package recorder

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
)

// statisticsRoom is left at the end of each file for the drop counts.
const statisticsRoom = 256

// noteRoom is left there too, for the note on how it was made.
const noteRoom = 256

// Output says where frames go.
type Output struct {
	Path  string
	Force bool // replace what is there, once the capture has succeeded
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
	case o.FileSize == 0 && isFolder(o.Path):
		return fmt.Errorf("%s is a folder; name a file in it", o.Path)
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
	source    capture.Source
	stats     func() live.Stats // for rotation
	selection string
	// replacing is the path that the files take once they are complete, if old ones hold it until then.
	replacing string

	file       *file
	writer     *capture.Writer
	interfaces int    // described in this file
	given      uint64 // frames given to this file
	room       int64  // bytes left in it
	failed     error  // to start the next file

	kept         []string
	removed      int
	frames       uint64 // in the finished files
	bytes        int64
	kernel, nic  uint64 // drops recorded in the finished files
	snapshotSize int
}

// open creates the first file.
func (s *series) open() error {
	if s.Force {
		s.standAside()
	}
	return s.begin()
}

// begin starts the next file. One that cannot even hold its header is not left behind.
func (s *series) begin() error {
	path := s.Path
	if s.FileSize > 0 {
		path = partName(path, s.removed+len(s.kept)+1)
	}
	f, err := create(path)
	if err != nil {
		return err
	}
	note, _ := s.note()
	writer, _ := capture.NewWriter(f, capture.Section{Application: s.Application, Comment: commentOn(s.source.Inputs()[0].Name, note)})
	s.interfaces = 0
	s.addInterfaces(writer)
	s.storeNote(writer) // now, in case the end is never written
	f.flush()
	if f.fault != nil {
		f.discard()
		return f.fault
	}
	s.file, s.writer, s.given, s.room = f, writer, 0, s.FileSize-f.size-statisticsRoom-s.noteRoom()
	s.kept = append(s.kept, path)
	s.reserve()
	return nil
}

// addInterfaces describes those that the source has come to know, as a pipe does one by one.
func (s *series) addInterfaces(writer *capture.Writer) {
	for _, i := range s.source.Inputs()[0].Interfaces[s.interfaces:] {
		_ = writer.AddInterface(i)
		s.interfaces++
	}
}

func (s *series) note() (provenance.Note, bool) {
	note, found := provenance.Of(s.source.Inputs())
	note.Selection = strings.TrimSpace(s.selection + " " + note.Selection)
	return note, found
}

func (s *series) noteRoom() int64 {
	note, _ := s.note()
	return noteRoom + int64(len(note.Selection))
}

func (s *series) storeNote(writer *capture.Writer) {
	if note, found := s.note(); found {
		_ = writer.Attach(provenance.Attachment, note.Encode())
	}
}

// commentOn tells Wireshark's users what the note tells us.
func commentOn(device string, note provenance.Note) string {
	if device == "-" {
		return "Read from a pipe on " + HostName() + "."
	}
	comment := fmt.Sprintf("Captured on %s of %s.", device, HostName())
	switch {
	case note.Drops == provenance.Unknown:
		comment += " The RDMA sniffer could not count its drops, so a gap in this file is no proof of loss on the network."
	case note.Sniffer:
		comment += " The RDMA sniffer's drops are " + note.Drops + "."
	}
	if note.Selection != "" {
		comment += " Selected by: " + note.Selection
	}
	return comment
}

// reserve allows for the second snapshot's numbers being longer than the first's.
func (s *series) reserve() { s.file.reserve(statisticsRoom + int(s.noteRoom()) + 2*s.snapshotSize) }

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
	stats := s.stats()
	s.recordDrops(stats, time.Now())
	s.storeNote(s.writer)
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
		s.storeNote(s.writer)
		stored := end.counters != nil && s.writer.Attach(counters.AttachmentAfter, end.counters) == nil
		s.flush()
		summary.Counters = stored && s.file.fault == nil && s.removed == 0
		fault = cmp.Or(fault, s.file.fault)
	}
	summary.Fault = cmp.Or(summary.Fault, fault, s.close(s.file))
	if s.replacing != "" {
		summary.Fault = s.replaceOld(summary.Fault)
	}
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
