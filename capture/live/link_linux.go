package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// link is the netdev under a ring. It asks netlink, which unlike sysfs always
// answers for this process's network namespace.
type link struct {
	name         string
	index        int
	loopback     bool
	reportedDown bool
	oldStamping  *unix.HwTstampConfig // to put back, if it was changed
	first, last  *linkCounts          // at the start; at the stop, or else when last asked
}

func findLink(name string) (*link, error) {
	found, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("%s is in sysfs, but not in this network namespace", name)
	}
	return &link{name: name, index: found.Index, loopback: found.Flags&net.FlagLoopback != 0}, nil
}

// linkCounts is the start of struct rtnl_link_stats64.
type linkCounts struct {
	RxPackets, TxPackets         uint64
	_                            [12]uint64
	RxFifoErrors, RxMissedErrors uint64
}

// askCounts returns nil if the link is gone.
func (l *link) askCounts() *linkCounts {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return nil
	}
	defer conn.Close()
	request, _ := binary.Append(nil, binary.NativeEndian, unix.IfInfomsg{Index: int32(l.index)})
	answers, err := conn.Execute(netlink.Message{Header: netlink.Header{Type: unix.RTM_GETLINK, Flags: netlink.Request}, Data: request})
	if err != nil || len(answers) == 0 {
		return nil
	}
	attributes, err := netlink.NewAttributeDecoder(answers[0].Data[unix.SizeofIfInfomsg:])
	for err == nil && attributes.Next() {
		if attributes.Type() == unix.IFLA_STATS64 {
			var counts linkCounts
			if _, err = binary.Decode(attributes.Bytes(), binary.NativeEndian, &counts); err == nil {
				return &counts
			}
		}
	}
	return nil
}

// counts returns the packets that the netdev passed, and those that it had no
// room for; nil if it has vanished or its counters were reset. rx_dropped is left
// out, as it counts frames that were captured and that no protocol wanted.
func (l *link) counts() (packets, missed *uint64) {
	rise := func(of func(*linkCounts) uint64) *uint64 {
		if l.first == nil || l.last == nil || of(l.last) < of(l.first) {
			return nil
		}
		return new(of(l.last) - of(l.first))
	}
	packets = rise(func(s *linkCounts) uint64 {
		if l.loopback {
			return s.RxPackets
		}
		return s.RxPackets + s.TxPackets
	})
	return packets, rise(func(s *linkCounts) uint64 { return s.RxMissedErrors + s.RxFifoErrors })
}

// stampInHardware has the NIC stamp every frame that it receives, and the ring
// on fd report that. Transmit stamping, which PTP may be using, is left alone.
func (l *link) stampInHardware(fd int) error {
	config, err := unix.IoctlGetHwTstamp(fd, l.name)
	if err != nil {
		return errors.New("its driver offers none")
	}
	if config.Rx_filter != unix.HWTSTAMP_FILTER_ALL {
		wanted := *config
		wanted.Rx_filter = unix.HWTSTAMP_FILTER_ALL
		if err := unix.IoctlSetHwTstamp(fd, l.name, &wanted); errors.Is(err, unix.EPERM) {
			return errors.New("turning them on needs sudo, or cap_net_admin as well as cap_net_raw")
		} else if err != nil {
			return fmt.Errorf("the NIC cannot stamp every frame: %w", err)
		}
		l.oldStamping = config
	}
	return unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_TIMESTAMP, unix.SOF_TIMESTAMPING_RAW_HARDWARE)
}

func (l *link) restoreStamping(fd int) {
	if l.oldStamping != nil {
		_ = unix.IoctlSetHwTstamp(fd, l.name, l.oldStamping) // fails only if the link is gone
	}
}
