package nldev

import (
	"encoding/binary"
	"errors"
	"maps"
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
	attrQPEntry    = 20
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

// Port is a connection to the kernel, about one port of an RDMA device.
type Port struct {
	conn *netlink.Conn
	name fields // the device's index and the port's, once they are known
}

// Set is a set of counters that some queue pairs have to themselves.
type Set struct {
	ID         uint32
	QueuePairs []uint32
	Values     map[string]uint64
}

// Open finds a port.
func Open(device string, port int) (*Port, error) {
	conn, err := netlink.Dial(unix.NETLINK_RDMA, nil)
	if err != nil {
		return nil, errors.New("RDMA netlink is not there")
	}
	return find(conn, device, port)
}

func find(conn *netlink.Conn, device string, port int) (*Port, error) {
	p := &Port{conn: conn}
	devices, err := p.ask(cmdGet, netlink.Dump, fields{})
	for _, d := range devices {
		if d.text(attrDevName) == device {
			p.name = fields{attrDevIndex: uint32(d.number(attrDevIndex)), attrPortIndex: uint32(port)}
			return p, nil
		}
	}
	if p.Close(); err == nil {
		err = errors.New("the device is not in this network namespace")
	}
	return nil, err
}

// Close ends the connection. The kernel frees a bound set with its queue pair.
func (p *Port) Close() { _ = p.conn.Close() }

// Counters returns the port's own counters, the enabled optional ones among them.
func (p *Port) Counters() (map[string]uint64, error) {
	answers, err := p.ask(cmdStatGet, 0, fields{})
	return append(answers, nil)[0].values(), err
}

// Sets returns the sets that are bound to the port's queue pairs.
func (p *Port) Sets() (sets []Set, err error) {
	answers, err := p.ask(cmdStatGet, netlink.Dump, fields{attrResource: attrQP})
	for _, answer := range answers {
		sets = append(sets, answer.sets()...)
	}
	return sets, err
}

// Bind gives a queue pair a new set, as 'rdma statistic qp bind' does, and returns its ID.
func (p *Port) Bind(qp uint32) (uint32, error) {
	answers, err := p.ask(cmdStatSet, 0, fields{attrResource: attrQP, attrMode: modeManual, attrLQPN: qp})
	return uint32(append(answers, nil)[0].number(attrSetID)), err
}

// fields are a request's attributes.
type fields map[uint16]uint32

func (p *Port) ask(command netlink.HeaderType, flags netlink.HeaderFlags, asked fields) ([]Attributes, error) {
	const patience = 5 * time.Second // for a driver whose firmware has stopped answering
	request := netlink.NewAttributeEncoder()
	maps.Copy(asked, p.name)
	for kind, value := range asked {
		request.Uint32(kind, value)
	}
	data, err := request.Encode()
	if err != nil {
		return nil, err
	}
	_ = p.conn.SetDeadline(time.Now().Add(patience)) // fails only once closed, as does the rest
	messages, err := p.conn.Execute(netlink.Message{Header: netlink.Header{Type: command, Flags: netlink.Request | flags}, Data: data})
	answers := make([]Attributes, len(messages))
	for i, message := range messages {
		answers[i] = message.Data
	}
	return answers, err
}

// Attributes are netlink's, still encoded. One that is missing or damaged reads as empty.
type Attributes []byte

// All returns the values of one type.
func (a Attributes) All(kind uint16) (found []Attributes) {
	decoder, err := netlink.NewAttributeDecoder(a)
	for err == nil && decoder.Next() {
		if decoder.Type() == kind {
			found = append(found, decoder.Bytes())
		}
	}
	return found
}

// First returns the first of them, or nil.
func (a Attributes) First(kind uint16) Attributes { return append(a.All(kind), nil)[0] }

func (a Attributes) table(kind, entry uint16) []Attributes { return a.First(kind).All(entry) }

func (a Attributes) text(kind uint16) string { return unix.ByteSliceToString(a.First(kind)) }

func (a Attributes) number(kind uint16) uint64 {
	var wide [8]byte
	if copy(wide[:], a.First(kind)) == 4 {
		return uint64(binary.NativeEndian.Uint32(wide[:]))
	}
	return binary.NativeEndian.Uint64(wide[:])
}

func (a Attributes) values() map[string]uint64 {
	values := map[string]uint64{}
	for _, entry := range a.table(attrValues, attrValueEntry) {
		if name := entry.text(attrValueName); name != "" && entry.First(attrValue) != nil {
			values[name] = entry.number(attrValue)
		}
	}
	return values
}

func (a Attributes) sets() (sets []Set) {
	for _, entry := range a.table(attrSets, attrSetEntry) {
		set := Set{ID: uint32(entry.number(attrSetID)), Values: entry.values()}
		for _, qp := range entry.table(attrQP, attrQPEntry) {
			set.QueuePairs = append(set.QueuePairs, uint32(qp.number(attrLQPN)))
		}
		if len(set.Values) > 0 {
			sets = append(sets, set)
		}
	}
	return sets
}
