// Package live captures RoCE traffic on Linux. A netdev, and the Soft-RoCE
// device on top of one, is read through a TPACKET_V3 ring. A hardware RDMA
// device is read by the program roce-pcap-verbs, or by libpcap's sniffer, which
// needs cgo and the build tag libpcap. Neither has been run on hardware.
package live

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// The back ends.
const (
	RingBackend    = "tpacket"
	VerbsBackend   = "verbs"
	LibpcapBackend = "libpcap"
)

const (
	// MaxSnapLength keeps whole frames. It is libpcap's own limit.
	MaxSnapLength = 262144

	// defaultBufferSize holds about 400,000 frames cut to their headers.
	defaultBufferSize = 64 << 20

	// idleWait is how long Next waits for a frame before it returns ErrIdle.
	idleWait = 100 * time.Millisecond
)

var errFilesOnly = errors.New("this build only reads files: live capture needs Linux")

// Backends names the ways in which this build can capture; none, if it only reads files.
func Backends() []string {
	if runtime.GOOS != "linux" {
		return nil
	}
	backends := []string{RingBackend}
	if _, err := FindSniffer(); err == nil {
		backends = append(backends, VerbsBackend)
	}
	if haveLibpcap {
		backends = append(backends, LibpcapBackend)
	}
	return backends
}

// FindSniffer returns the path of roce-pcap-verbs: beside this program, or else in the PATH.
func FindSniffer() (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), sniffer.Program)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(sniffer.Program)
	if err != nil {
		return "", obstacle(sniffer.Program+", the RDMA sniffer, is neither beside roce-pcap nor in the PATH",
			"copy it from the release files, or install both programs: go install ./cmd/...")
	}
	return path, nil
}

// Options say how to capture. The zero value takes the headers of RoCE, pause,
// LLDP and mirror frames.
type Options struct {
	// SnapLength is how many bytes of a frame to keep. At 0, each frame is cut
	// where its headers end, and LLDP and management datagrams stay whole.
	SnapLength int
	// StorageHeaders also keeps NVMe-oF's commands and completions, and the headers of RPC over RDMA.
	StorageHeaders bool
	// BufferSize is how many bytes of frames may wait to be read; 0 for 64 MiB.
	BufferSize int
	// Filter is a libpcap expression that replaces the built-in choice of frames.
	Filter string
	// Port is a UDP port to take as RoCEv2 beside 4791.
	Port         uint16
	Promiscuous  bool
	HardwareTime bool   // ask the NIC to stamp received frames
	Sysfs        string // where sysfs is mounted; "" for /sys
	// Backend is VerbsBackend or LibpcapBackend, for a hardware RDMA device; "" for the best that works.
	Backend string
	// Sniffer is the path of roce-pcap-verbs; "" for what [FindSniffer] finds.
	Sniffer string
}

// Stats accounts for the frames since [Source.Start]. What cannot be known is nil.
type Stats struct {
	// KernelDropped passed the filter and found the ring full.
	KernelDropped *uint64
	// InterfaceDropped, of any kind of traffic, found no room in the NIC or in the sniffer's ring.
	InterfaceDropped *uint64
	// QueueDropped reached this process and were never returned by Next.
	QueueDropped uint64
	// NetdevPackets is what the netdev itself counted, both ways and unfiltered.
	NetdevPackets *uint64
}

// Dropped returns how many frames are known to be lost. It is nil rather than
// zero where frames can be lost without a count.
func (s Stats) Dropped() *uint64 {
	if s.KernelDropped == nil && s.InterfaceDropped == nil && s.QueueDropped == 0 {
		return nil
	}
	total := s.QueueDropped
	for _, n := range []*uint64{s.KernelDropped, s.InterfaceDropped} {
		if n != nil {
			total += *n
		}
	}
	return &total
}

// backend is one way of getting frames. Only stop may run beside the other methods.
type backend interface {
	start() error
	// next fills in the record's data, time and length.
	next(*capture.Record) error
	stop()
	stats() Stats
	close() error
}

// notices queues what a back end has to tell the user.
type notices []string

func (n *notices) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

// Source is a [capture.Source] of the frames on one device.
type Source struct {
	backend backend
	device  Device
	iface   capture.Interface
	record  capture.Record
	frames  uint64
	notices notices
	filter  string
	storage *storageCut // nil unless storage headers are kept
}

// Open prepares to capture on a netdev or an RDMA device ("mlx5_0" or
// "mlx5_0:2"). An error says what to do about it. No frame is taken before Start.
func Open(name string, options Options) (*Source, error) {
	options.BufferSize = cmp.Or(options.BufferSize, defaultBufferSize)
	host, err := survey(options)
	if err != nil {
		return nil, err
	}
	t, err := host.resolve(name)
	if err != nil {
		return nil, err
	}
	s := &Source{device: host.describe(t), record: capture.Record{LinkType: capture.LinkEthernet}}
	if s.filter = options.Filter; options.StorageHeaders && options.SnapLength == 0 {
		if s.storage, err = newStorageCut(options.Port); err != nil {
			return nil, err
		}
	}
	s.iface = capture.Interface{
		Name:       name,
		LinkType:   capture.LinkEthernet,
		SnapLength: uint32(cmp.Or(options.SnapLength, longestHeaders)),
		Resolution: 1,
		Speed:      s.device.Speed,
		Addresses:  t.addresses(),
	}
	if err := s.open(host, t, options); err != nil {
		return nil, fmt.Errorf("cannot capture on %s: %w", name, err)
	}
	if misplacesVLAN(options.Filter) {
		s.notices.add("in a filter, 'vlan' shifts every term to its right, even past 'or', so untagged frames may be missed: put the untagged terms first")
	}
	return s, nil
}

func (s *Source) open(host *host, t target, options Options) (err error) {
	if blocked := host.obstacle(t); blocked != nil {
		return blocked
	}
	if !t.sniffed() {
		if t.offloaded() {
			s.notices.add("%v", t.bypass())
		}
		s.backend, err = openRing(t.netdev.name, options, &s.notices)
		return err
	}
	if s.device.Backend == VerbsBackend {
		s.backend, err = openVerbs(t, options, &s.notices)
		return err
	}
	s.iface.Resolution = int64(time.Microsecond)
	s.notices.add("libpcap's RDMA sniffer has not been run on hardware; it cannot count its drops, and its timestamps are late and bunched")
	if options.HardwareTime {
		s.notices.add("libpcap's RDMA sniffer has no hardware timestamps; using the system clock")
	}
	s.backend, err = openPcapSniffer(host, t, options)
	return err
}

// Start begins taking frames.
func (s *Source) Start() error {
	if err := s.backend.start(); err != nil {
		return fmt.Errorf("cannot capture on %s: %w", s.device.Name, err)
	}
	return nil
}

// Stop ends the taking of frames. Next still returns those taken so far, and
// then io.EOF. Stop may be called from any goroutine, and more than once.
func (s *Source) Stop() { s.backend.stop() }

// Next returns the next frame, or [capture.ErrIdle] after a tenth of a second
// without one. If the device vanishes, an error follows its last frame.
func (s *Source) Next() (*capture.Record, error) {
	if err := s.backend.next(&s.record); err != nil {
		return nil, err
	}
	if s.storage != nil {
		s.storage.trim(&s.record)
	}
	s.frames++
	s.record.ID = capture.NewFrameID(0, s.frames)
	return &s.record, nil
}

// Device describes what is being captured on.
func (s *Source) Device() Device { return s.device }

// Stats returns the counts so far. It must not run beside Next.
func (s *Source) Stats() Stats { return s.backend.stats() }

// Setup returns what the card granted to the verbs back end, and nil for the others. It must not run beside Next.
func (s *Source) Setup() *sniffer.Setup {
	if b, ok := s.backend.(interface{ granted() *sniffer.Setup }); ok {
		return b.granted()
	}
	return nil
}

// Note says how the frames so far were captured. It must not run beside Next.
func (s *Source) Note() provenance.Note {
	note := provenance.Note{Backend: s.device.Backend, Sniffer: true, Drops: provenance.Unknown, Clock: provenance.ReaderClock, Selection: s.filter}
	if setup := s.Setup(); setup != nil {
		note.Drops, note.Clock, note.Overruns = setup.Drops, setup.Clock, s.Stats().InterfaceDropped
	} else if note.Backend == RingBackend {
		note.Sniffer, note.Drops, note.Clock = false, provenance.Counted, provenance.KernelClock
	}
	return note
}

// Notices returns what the user should be told, each thing once. It must not run beside Next.
func (s *Source) Notices() []string {
	pending := s.notices
	s.notices = nil
	return pending
}

// Inputs describes the device and what has been read from it.
func (s *Source) Inputs() []capture.Input {
	return []capture.Input{{
		Name:        s.device.Name,
		Format:      "live",
		Frames:      s.frames,
		Interfaces:  []capture.Interface{s.iface},
		Dropped:     s.Stats().Dropped(),
		Attachments: map[string][]byte{provenance.Attachment: s.Note().Encode()},
	}}
}

// Close releases the device. The last record is no longer valid.
func (s *Source) Close() error { return s.backend.close() }
