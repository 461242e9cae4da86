package live

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/google/gopacket"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// snifferPoll is how often an empty queue is looked at again. Polling spares
// the reader a wake-up call for each frame.
const snifferPoll = 5 * time.Millisecond

// packetReader is the part of a libpcap handle that the sniffer uses.
type packetReader interface {
	ZeroCopyReadPacketData() ([]byte, gopacket.CaptureInfo, error)
	Close()
}

// pcapSniffer reads an RDMA device through libpcap.
//
// libpcap's module has 128 receive buffers, ignores timeouts, and cannot be
// woken or closed while it waits. So a goroutine does nothing but copy frames
// into a queue, and nothing ever waits for that goroutine: on an idle link it
// outlives the capture, and closes the handle at the next frame.
type pcapSniffer struct {
	name    string
	present func() bool // whether the device still exists
	filter  sniffer.Filter
	limit   int // bytes in one batch

	reading batch
	cursor  int // the next frame in reading
	offset  int // where its bytes start

	mutex   sync.Mutex
	filling batch
	started bool
	end     error // why no more frames are taken
	closed  bool
	dropped uint64
}

// batch holds frames back to back.
type batch struct {
	frames []queuedFrame
	data   []byte
}

type queuedFrame struct {
	time           int64
	stored, length uint32
}

func (b *batch) size() int { return len(b.data) + len(b.frames)*int(unsafe.Sizeof(queuedFrame{})) }

func openPcapSniffer(h *host, t target, options Options) (backend, error) {
	filter, err := userFilter(options)
	if err != nil {
		return nil, err
	}
	snap := max(options.SnapLength, longestHeaders)
	if options.Filter != "" {
		snap = MaxSnapLength // the expression may look at any byte, or at the length
	}
	reader, err := openLibpcap(portName(t.rdma, t.port), snap)
	if err != nil {
		if missing := h.libpcapLacks(t); missing != nil {
			return nil, missing
		}
		return nil, explainSniffer(err)
	}
	s := &pcapSniffer{name: t.name, filter: filter, limit: options.BufferSize / 2, present: t.isPresent}
	go s.read(reader)
	return s, nil
}

// explainSniffer adds the next step to libpcap's errors, which carry no errno.
// Missing CAP_NET_RAW has been ruled out by now.
func explainSniffer(err error) error {
	reason := "libpcap: " + err.Error()
	switch {
	case strings.Contains(reason, "Failed to open device"):
		return obstacle(reason, "check that this user may open /dev/infiniband/uverbs*")
	case strings.Contains(reason, "Failed to register MR"), strings.Contains(reason, "Failed to create CQ"):
		return obstacle(reason, "raise the limit on locked memory: ulimit -l unlimited")
	case strings.Contains(reason, "Failed to create QP"), strings.Contains(reason, "Failed to create flow"):
		return obstacle(reason+", so this card or function cannot sniff", sniffer.UseMirror)
	}
	return fmt.Errorf("libpcap: %w", err)
}

func (s *pcapSniffer) read(reader packetReader) {
	defer reader.Close()
	for {
		data, info, err := reader.ZeroCopyReadPacketData()
		if err != nil {
			// The cause is kept as text: an io.EOF from libpcap is no orderly end.
			s.finish(errors.New("the sniffer on " + s.name + " failed: " + err.Error()))
			return
		}
		if !s.enqueue(data, info) {
			return
		}
	}
}

// enqueue reports whether to go on reading.
func (s *pcapSniffer) enqueue(data []byte, info gopacket.CaptureInfo) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case !s.started || s.end != nil:
	case s.filling.size()+len(data) > s.limit:
		s.dropped++
	default:
		s.filling.frames = append(s.filling.frames, queuedFrame{info.Timestamp.UnixNano(), uint32(len(data)), uint32(info.Length)})
		s.filling.data = append(s.filling.data, data...)
	}
	return !s.closed
}

func (s *pcapSniffer) next(record *capture.Record) error {
	var deadline time.Time
	for !s.nextQueued(record) {
		if deadline.IsZero() {
			deadline = time.Now().Add(idleWait)
		} else if time.Now().After(deadline) {
			if !s.present() {
				s.finish(fmt.Errorf("the device %s has vanished", s.name))
			}
			return capture.ErrIdle
		}
		if end := s.swap(); len(s.reading.frames) == 0 {
			if end != nil {
				return end
			}
			time.Sleep(snifferPoll)
		}
	}
	return nil
}

// nextQueued finds the next frame of the batch that the filter takes.
func (s *pcapSniffer) nextQueued(record *capture.Record) bool {
	for s.cursor < len(s.reading.frames) {
		frame := s.reading.frames[s.cursor]
		data := s.reading.data[s.offset:][:frame.stored]
		s.cursor++
		s.offset += len(data)
		if keep := s.filter.Keep(data, sniffer.Locate(data)); keep > 0 {
			record.Data, record.Time, record.Length = data[:keep], frame.time, frame.length
			return true
		}
	}
	return false
}

// swap takes the batch that has been filling, and returns why it is the last, if it is.
func (s *pcapSniffer) swap() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.reading, s.filling = s.filling, batch{s.reading.frames[:0], s.reading.data[:0]}
	s.cursor, s.offset = 0, 0
	return s.end
}

func (s *pcapSniffer) finish(why error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.end == nil {
		s.end = why
	}
}

func (s *pcapSniffer) start() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.started = true
	return nil
}

func (s *pcapSniffer) stop() { s.finish(io.EOF) }

// stats ignores libpcap's drop counts, which are zero here whatever happened.
func (s *pcapSniffer) stats() Stats {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return Stats{QueueDropped: s.dropped}
}

func (s *pcapSniffer) close() error {
	s.stop()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	return nil
}
