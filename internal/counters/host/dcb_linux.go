package host

import (
	"encoding/binary"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/nldev"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// From Linux's include/uapi/linux/dcbnl.h.
const (
	dcbHeaderSize = 4
	dcbIEEEGet    = 21

	dcbName     = 1
	dcbIEEE     = 13
	dcbPFC      = 2
	dcbAppTable = 3
	dcbApp      = 1

	selectUDP  = 3
	selectDSCP = 5
)

// dcbSettings asks for a netdev's PFC and DSCP map, as "dcb" shows them. It returns none if the driver has no DCB.
func dcbSettings(netdev string, mlx5 bool) []settings.Setting {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return nil
	}
	defer conn.Close()
	request := netlink.NewAttributeEncoder()
	request.String(dcbName, netdev)
	data, err := request.Encode()
	const patience = 5 * time.Second // for a driver whose firmware has stopped answering
	if err != nil || conn.SetDeadline(time.Now().Add(patience)) != nil {
		return nil
	}
	answers, err := conn.Execute(netlink.Message{
		Header: netlink.Header{Type: unix.RTM_GETDCB, Flags: netlink.Request},
		Data:   append([]byte{unix.AF_UNSPEC, dcbIEEEGet, 0, 0}, data...),
	})
	if err != nil || len(answers) == 0 {
		return nil
	}
	return decodeDCB(answers[0].Data, mlx5)
}

// decodeDCB reads the answer to dcbIEEEGet. mlx5 trusts DSCP exactly when its table has a DSCP entry.
func decodeDCB(data []byte, mlx5 bool) (found []settings.Setting) {
	answer := nldev.Attributes(data[min(len(data), dcbHeaderSize):])
	ieee := answer.First(dcbIEEE)
	table := ieee.First(dcbAppTable)
	for _, level := range []nldev.Attributes{answer, ieee, table} {
		if _, err := netlink.UnmarshalAttributes(level); err != nil {
			return nil
		}
	}
	if pfc := ieee.First(dcbPFC); len(pfc) >= 2 { // capability, then a bit for each priority
		found = append(found, settings.Setting{Name: settings.PFC, Values: setBits(pfc[1])})
	}
	var dscps [8][]int
	trust := "pcp"
	for _, app := range table.All(dcbApp) { // selector, priority and protocol
		if len(app) < 4 || app[1] >= 8 {
			continue
		}
		if protocol := int(binary.NativeEndian.Uint16(app[2:])); app[0] == selectDSCP && protocol < 64 {
			trust, dscps[app[1]] = "dscp", append(dscps[app[1]], protocol)
		} else if app[0] == selectUDP && protocol == 4791 {
			found = append(found, settings.Setting{Name: settings.RoCEPriority, Values: []int{int(app[1])}})
		}
	}
	for priority, values := range dscps {
		if values != nil {
			found = append(found, settings.Setting{Name: settings.DSCPMap, Key: priority, Values: values})
		}
	}
	if mlx5 && table != nil {
		found = append(found, settings.Setting{Name: settings.Trust, Text: trust})
	}
	return found
}

func setBits(mask uint8) (bits []int) {
	for bit := range 8 {
		if mask>>bit&1 == 1 {
			bits = append(bits, bit)
		}
	}
	return bits
}
