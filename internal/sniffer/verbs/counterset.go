//go:build linux && (amd64 || arm64)

package verbs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// From Linux's include/uapi/rdma/rdma_netlink.h.
const (
	nldev      = 5 << 10 // RDMA_NL_NLDEV, where a message type holds it
	cmdGet     = nldev | 1
	cmdStatSet = nldev | 16
	cmdStatGet = nldev | 17

	attrDevIndex   = 1
	attrDevName    = 2
	attrPortIndex  = 3
	attrQP         = 19
	attrLQPN       = 21
	attrMode       = 74
	attrResource   = 75
	attrSets       = 77
	attrSetEntry   = 78
	attrSetID      = 79
	attrValues     = 80
	attrValueEntry = 81
	attrValueName  = 82
	attrValue      = 83

	modeManual = 2
)

// counterSet is a set of hardware counters that one queue pair has to itself,
// as 'rdma statistic qp bind' makes. The kernel frees it with the queue pair.
type counterSet struct {
	conn             *netlink.Conn
	device, port, id uint32
}

func bindCounterSet(device string, port int, qp uint32) (*counterSet, error) {
	conn, err := netlink.Dial(unix.NETLINK_RDMA, nil)
	if err != nil {
		return nil, errors.New("RDMA netlink is not there")
	}
	s := &counterSet{conn: conn, port: uint32(port)}
	if err = s.bind(device, qp); err == nil {
		return s, nil
	}
	s.close()
	if errors.Is(err, os.ErrPermission) {
		return nil, errors.New("a counter set for the sniffer needs sudo, or cap_net_admin")
	}
	return nil, fmt.Errorf("the sniffer got no counter set (%w)", err)
}

func (s *counterSet) bind(device string, qp uint32) error {
	devices, err := s.ask(cmdGet, netlink.Dump, nil)
	if err != nil {
		return err
	}
	found := false
	for _, d := range devices {
		if d.text(attrDevName) == device {
			s.device, found = uint32(d.number(attrDevIndex)), true
		}
	}
	if !found {
		return errors.New("netlink does not list the device")
	}
	bound, err := s.ask(cmdStatSet, 0, map[uint16]uint32{
		attrDevIndex: s.device, attrPortIndex: s.port, attrResource: attrQP, attrMode: modeManual, attrLQPN: qp,
	})
	if err != nil {
		return err
	}
	for _, answer := range bound {
		s.id = uint32(answer.number(attrSetID))
	}
	_, err = s.outOfBuffer()
	return err
}

// outOfBuffer returns how many frames have found no receive.
func (s *counterSet) outOfBuffer() (uint64, error) {
	answers, err := s.ask(cmdStatGet, netlink.Dump, map[uint16]uint32{attrDevIndex: s.device, attrPortIndex: s.port, attrResource: attrQP})
	if err != nil {
		return 0, err
	}
	for _, answer := range answers {
		for _, set := range answer.table(attrSets, attrSetEntry) {
			for _, value := range set.table(attrValues, attrValueEntry) {
				if set.number(attrSetID) == uint64(s.id) && value.text(attrValueName) == "out_of_buffer" {
					return value.number(attrValue), nil
				}
			}
		}
	}
	return 0, errors.New("it has no out_of_buffer")
}

func (s *counterSet) close() {
	if s != nil {
		_ = s.conn.Close()
	}
}

func (s *counterSet) ask(command netlink.HeaderType, flags netlink.HeaderFlags, fields map[uint16]uint32) ([]attributes, error) {
	const patience = 5 * time.Second // for a driver whose firmware has stopped answering
	request := netlink.NewAttributeEncoder()
	for kind, value := range fields {
		request.Uint32(kind, value)
	}
	data, err := request.Encode()
	if err != nil {
		return nil, err
	}
	_ = s.conn.SetDeadline(time.Now().Add(patience)) // fails only once closed, as does the rest
	messages, err := s.conn.Execute(netlink.Message{Header: netlink.Header{Type: command, Flags: netlink.Request | flags}, Data: data})
	answers := make([]attributes, len(messages))
	for i, message := range messages {
		answers[i] = message.Data
	}
	return answers, err
}

// attributes are netlink's, still encoded. One that is missing or damaged reads as empty.
type attributes []byte

func (a attributes) all(kind uint16) (found []attributes) {
	decoder, err := netlink.NewAttributeDecoder(a)
	for err == nil && decoder.Next() {
		if decoder.Type() == kind {
			found = append(found, decoder.Bytes())
		}
	}
	return found
}

func (a attributes) first(kind uint16) attributes { return append(a.all(kind), nil)[0] }

func (a attributes) table(kind, entry uint16) []attributes { return a.first(kind).all(entry) }

func (a attributes) text(kind uint16) string { return unix.ByteSliceToString(a.first(kind)) }

func (a attributes) number(kind uint16) uint64 {
	var wide [8]byte
	copy(wide[:], a.first(kind))
	return binary.LittleEndian.Uint64(wide[:])
}
