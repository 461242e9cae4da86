package live

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/capture"
)

const (
	// A block is the unit in which the kernel hands frames over. The smallest holds
	// the largest frame. With the largest, one wake-up serves some 13,000 headers.
	minBlockSize = 512 << 10
	maxBlockSize = 2 << 20
	// A ring has larger blocks only while it still has enoughBlocks.
	minBlocks, enoughBlocks = 2, 32

	// blockTimeout is when the kernel hands over a block that is not full.
	// Each such block is a whole one less for a reader that is held up.
	blockTimeout = 80 * time.Millisecond

	// drainLimit is how long, after the stop, to wait for frames that the kernel has counted.
	drainLimit = 20 * blockTimeout
)

// ring reads a netdev through a TPACKET_V3 ring (Linux's Documentation/networking/packet_mmap.rst).
type ring struct {
	link    *link
	notices *notices
	snap    int

	memory    []byte
	blockSize int

	block   int    // index of the block being read, or awaited
	held    bool   // the block is ours to give back
	offset  uint32 // of its next frame
	pending uint32 // its frames not yet read

	accepted, dropped uint64 // by the kernel
	delivered         uint64
	abandoned         uint64
	drainBy           time.Time
	fault             error // what ends the capture, once the frames already taken have been read
	down              bool
	wantHardwareTime  bool

	stopped atomic.Bool
	mutex   sync.Mutex // keeps stop from using a closed descriptor, and guards link.last
	fd      int
	// socket has fd wait in Go's own poller. A blocking poll costs a hand-over between threads for each block.
	socket *os.File
	poller syscall.RawConn
}

// next returns the frames in place: nothing is copied until the caller does so.
func (r *ring) next(record *capture.Record) error {
	for r.pending == 0 {
		if err := r.nextBlock(); err != nil {
			return err
		}
	}
	frame := r.memory[r.block*r.blockSize+int(r.offset):]
	header := (*unix.Tpacket3Hdr)(unsafe.Pointer(&frame[0]))
	r.offset += header.Next_offset
	r.pending--
	r.delivered++

	start, end := int(header.Mac), int(header.Mac)+int(header.Snaplen)
	record.Time = int64(header.Sec)*1e9 + int64(header.Nsec)
	record.Length = header.Len
	if header.Status&unix.TP_STATUS_VLAN_VALID != 0 {
		start = restoreTag(frame, start, header)
		record.Length += tagSize
	}
	if r.snap > 0 {
		end = min(end, start+r.snap)
	}
	record.Data = frame[start:end:end]
	if r.wantHardwareTime && header.Status&unix.TP_STATUS_TS_RAW_HARDWARE == 0 {
		r.wantHardwareTime = false
		r.notices.add("some frames on %s, such as those this host sends, have no hardware timestamp; they use the system clock, which may differ from the NIC's", r.link.name)
	}
	return nil
}

// restoreTag puts back the VLAN tag that the kernel lifted off the frame at
// start, and returns its new start. The kernel's alignment leaves room before it.
func restoreTag(frame []byte, start int, header *unix.Tpacket3Hdr) int {
	protocol := uint16(etherVLAN)
	if header.Status&unix.TP_STATUS_VLAN_TPID_VALID != 0 {
		protocol = header.Hv1.Vlan_tpid
	}
	start -= tagSize
	copy(frame[start:start+macsSize], frame[start+tagSize:])
	binary.BigEndian.PutUint16(frame[start+macsSize:], protocol)
	binary.BigEndian.PutUint16(frame[start+macsSize+2:], uint16(header.Hv1.Vlan_tci))
	return start
}

func (r *ring) blockHeader() *unix.TpacketHdrV1 {
	descriptor := (*unix.TpacketBlockDesc)(unsafe.Pointer(&r.memory[r.block*r.blockSize]))
	return (*unix.TpacketHdrV1)(unsafe.Pointer(&descriptor.Hdr[0]))
}

// nextBlock gives the finished block back and takes the next, waiting for it once.
func (r *ring) nextBlock() error {
	if r.held {
		atomic.StoreUint32(&r.blockHeader().Block_status, unix.TP_STATUS_KERNEL)
		r.block, r.held = (r.block+1)%(len(r.memory)/r.blockSize), false
	}
	if r.takeBlock() {
		return nil
	}
	if r.stopped.Load() && r.drained() {
		if r.fault != nil {
			return r.fault
		}
		return io.EOF
	}
	r.wait()
	if r.takeBlock() {
		return nil
	}
	return capture.ErrIdle
}

func (r *ring) isReady() bool {
	return atomic.LoadUint32(&r.blockHeader().Block_status)&unix.TP_STATUS_USER != 0
}

func (r *ring) takeBlock() bool {
	if r.held = r.isReady(); r.held {
		header := r.blockHeader()
		r.offset, r.pending = header.Offset_to_first_pkt, header.Num_pkts
	}
	return r.held
}

// drained reports whether every frame that the kernel accepted has been read.
// The last ones sit in a block that it hands over only at the timeout.
func (r *ring) drained() bool {
	r.count()
	if r.drainBy.IsZero() {
		r.drainBy = time.Now().Add(drainLimit)
	}
	if r.delivered < r.accepted && time.Now().After(r.drainBy) {
		r.abandoned = r.accepted - r.delivered
	}
	return r.delivered+r.abandoned >= r.accepted
}

// wait sleeps until a block is ready or idleWait passes, and looks at a link that is quiet.
func (r *ring) wait() {
	_ = r.socket.SetReadDeadline(time.Now().Add(idleWait)) // fails only once closed, as does the read
	if r.poller.Read(func(uintptr) bool { return r.isReady() }) == nil && !r.down {
		return
	}
	if r.down { // not at once: a link that is being deleted goes down first
		r.followLink()
	}
	// Reading the error clears it. The only one that a packet socket gets is ENETDOWN.
	if code, _ := unix.GetsockoptInt(r.fd, unix.SOL_SOCKET, unix.SO_ERROR); code != 0 {
		r.down = true
	}
}

// followLink rides out a link that is down, since the kernel resumes the capture when it is back.
func (r *ring) followLink() {
	switch found, err := net.InterfaceByIndex(r.link.index); {
	case err != nil:
		r.fault = fmt.Errorf("the link %s has vanished", r.link.name)
		r.stop()
	case found.Flags&net.FlagUp != 0:
		r.notices.add("%s was down and is up again", r.link.name)
		r.down, r.link.reportedDown = false, false
	case !r.link.reportedDown:
		r.notices.add("%s went down; the capture goes on if it comes back", r.link.name)
		r.link.reportedDown = true
	}
}

// count adds up the kernel's statistics, which restart from zero at each reading.
func (r *ring) count() {
	if s, err := unix.GetsockoptTpacketStatsV3(r.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
		r.accepted += uint64(s.Packets - s.Drops)
		r.dropped += uint64(s.Drops)
	}
}

func (r *ring) stats() Stats {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.stopped.Load() {
		r.link.last = r.link.askCounts()
	}
	r.count()
	s := Stats{KernelDropped: new(r.dropped), QueueDropped: r.abandoned}
	s.NetdevPackets, s.InterfaceDropped = r.link.counts()
	return s
}
