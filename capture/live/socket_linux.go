package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// packetSocket opens a socket that receives nothing until it is bound.
func packetSocket() (int, error) {
	return unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
}

// mayCapture asks the kernel whether this process has CAP_NET_RAW where it counts.
func mayCapture() bool {
	fd, err := packetSocket()
	if err == nil {
		_ = unix.Close(fd)
	}
	return !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EACCES)
}

// forgetUsersDrivers keeps the libibverbs under libpcap from loading what the environment names into a
// process with capabilities. It checks only that the user IDs agree, which with capabilities they do.
func forgetUsersDrivers() {
	const atSecure = 23
	if vector, _ := unix.Auxv(); !slices.Contains(vector, [2]uintptr{atSecure, 0}) {
		_, _ = os.Unsetenv("RDMAV_DRIVERS"), os.Unsetenv("IBV_DRIVERS") // neither fails on Linux
	}
}

func openRing(netdev string, options Options, notices *notices) (backend, error) {
	link, err := findLink(netdev)
	if err != nil {
		return nil, err
	}
	fd, err := packetSocket()
	if err != nil {
		return nil, fmt.Errorf("open a packet socket: %w", err)
	}
	r := &ring{fd: fd, socket: os.NewFile(uintptr(fd), netdev), link: link, notices: notices, snap: options.SnapLength}
	if err := r.configure(options); err != nil {
		_ = r.close()
		return nil, err
	}
	return r, nil
}

func (r *ring) configure(options Options) (err error) {
	if r.poller, err = r.socket.SyscallConn(); err != nil {
		return err
	}
	if err := r.setFilter(options); err != nil {
		return err
	}
	if err := r.mapRing(options.BufferSize); err != nil {
		return fmt.Errorf("set up a buffer of %s (see -B): %w", human.Bytes(options.BufferSize), err)
	}
	if options.Promiscuous {
		membership := &unix.PacketMreq{Ifindex: int32(r.link.index), Type: unix.PACKET_MR_PROMISC}
		if err := unix.SetsockoptPacketMreq(r.fd, unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, membership); err != nil {
			r.notices.add("%s refuses promiscuous mode (%v), so frames for other hosts may be missed", r.link.name, err)
		}
	}
	if options.HardwareTime {
		err := r.link.stampInHardware(r.fd)
		if r.wantHardwareTime = err == nil; err != nil {
			r.notices.add("no hardware timestamps on %s (%v); using the system clock", r.link.name, err)
		}
	}
	return nil
}

func (r *ring) setFilter(options Options) error {
	var chooser []bpf.Instruction
	if options.Filter != "" {
		var err error
		if chooser, err = compileExpression(options.Filter, r.link.name); err != nil {
			return err
		}
	}
	program := buildFilter(chooser, options)
	if r.link.loopback { // where each frame passes twice, leaving and arriving
		program = append([]bpf.Instruction{
			bpf.LoadExtension{Num: bpf.ExtType},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.PACKET_OUTGOING, SkipFalse: 1},
			bpf.RetConstant{},
		}, program...)
	}
	if err := attach(r.fd, program); err != nil {
		return fmt.Errorf("the kernel refuses the filter (a long one needs a larger net.core.optmem_max): %w", err)
	}
	return nil
}

func attach(fd int, program []bpf.Instruction) error {
	raw, err := bpf.Assemble(program)
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, in := range raw {
		filter[i] = unix.SockFilter{Code: in.Op, Jt: in.Jt, Jf: in.Jf, K: in.K}
	}
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
}

func (r *ring) mapRing(size int) (err error) {
	r.blockSize = minBlockSize
	for r.blockSize < maxBlockSize && size/r.blockSize >= 2*enoughBlocks {
		r.blockSize *= 2
	}
	blocks := max(size/r.blockSize, minBlocks)
	if err := unix.SetsockoptInt(r.fd, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V3); err != nil {
		return err
	}
	if err := unix.SetsockoptTpacketReq3(r.fd, unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq3{
		Block_size: uint32(r.blockSize), Block_nr: uint32(blocks),
		Frame_size: uint32(r.blockSize), Frame_nr: uint32(blocks), // version 3 packs frames, and only checks these
		Retire_blk_tov: uint32(blockTimeout.Milliseconds()),
	}); err != nil {
		return err
	}
	r.memory, err = unix.Mmap(r.fd, 0, blocks*r.blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return err
}

func (r *ring) start() error {
	r.link.first = r.link.askCounts()
	everyProtocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	return unix.Bind(r.fd, &unix.SockaddrLinklayer{Protocol: everyProtocol, Ifindex: r.link.index})
}

// stop shuts frames out with a filter, which leaves the ring as it is.
func (r *ring) stop() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.stopped.Load() {
		_ = attach(r.fd, []bpf.Instruction{bpf.RetConstant{}}) // this small, it fails only with the socket
		r.link.last = r.link.askCounts()
		r.stopped.Store(true)
	}
}

func (r *ring) close() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.fd < 0 {
		return nil
	}
	r.stopped.Store(true)
	r.link.restoreStamping(r.fd)
	if r.memory != nil {
		_ = unix.Munmap(r.memory)
	}
	r.fd, r.memory = -1, nil
	return r.socket.Close()
}
