package host

import (
	"errors"
	"fmt"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// From Linux's include/uapi/rdma/rdma_netlink.h.
const (
	nldev      = 5 << 10 // RDMA_NL_NLDEV, where a message type holds it
	cmdGet     = nldev | 1
	cmdStatGet = nldev | 17

	attrDevIndex     = 1
	attrDevName      = 2
	attrPortIndex    = 3
	attrQP           = 19
	attrQPEntry      = 20
	attrLQPN         = 21
	attrStatResource = 75
	attrSets         = 77
	attrSetEntry     = 78
	attrSetID        = 79
	attrValues       = 80
	attrValueEntry   = 81
	attrValueName    = 82
	attrValue        = 83
)

// netlinkPatience bounds the wait for a driver whose firmware has stopped answering.
const netlinkPatience = 5 * time.Second

// netlinkSets returns a port's counters, the enabled optional ones among them, and then the sets bound to its QPs.
func netlinkSets(device string, port int) ([]counters.Set, error) {
	conn, err := netlink.Dial(unix.NETLINK_RDMA, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(netlinkPatience)); err != nil {
		return nil, err
	}
	index, err := deviceIndex(conn, device)
	if err != nil {
		return nil, err
	}
	request := netlink.NewAttributeEncoder()
	request.Uint32(attrDevIndex, index)
	request.Uint32(attrPortIndex, uint32(port))
	own, err := ask(conn, cmdStatGet, 0, request)
	if err != nil {
		return nil, err
	}
	request.Uint32(attrStatResource, attrQP)
	bound, err := ask(conn, cmdStatGet, netlink.Dump, request)
	if err != nil {
		err = fmt.Errorf("per-QP counters: %w", err)
	}
	var sets []counters.Set
	for _, message := range append(own, bound...) {
		found, decodeErr := decodeSets(message.Data, counters.Set{Source: counters.SourceNetlink, Device: device, Port: port})
		if decodeErr != nil {
			return sets, decodeErr
		}
		sets = append(sets, found...)
	}
	return sets, err
}

func ask(conn *netlink.Conn, command netlink.HeaderType, flags netlink.HeaderFlags, request *netlink.AttributeEncoder) ([]netlink.Message, error) {
	data, err := request.Encode()
	if err != nil {
		return nil, err
	}
	return conn.Execute(netlink.Message{Header: netlink.Header{Type: command, Flags: netlink.Request | flags}, Data: data})
}

func deviceIndex(conn *netlink.Conn, device string) (uint32, error) {
	messages, err := ask(conn, cmdGet, netlink.Dump, netlink.NewAttributeEncoder())
	if err != nil {
		return 0, err
	}
	for _, message := range messages {
		attrs, err := netlink.NewAttributeDecoder(message.Data)
		if err != nil {
			return 0, err
		}
		var index uint32
		var name string
		for attrs.Next() {
			switch attrs.Type() {
			case attrDevIndex:
				index = attrs.Uint32()
			case attrDevName:
				name = attrs.String()
			}
		}
		if name == device {
			return index, attrs.Err()
		}
	}
	return 0, errors.New("the device is not in this network namespace")
}

// decodeSets reads one answer to cmdStatGet. Each set that it returns starts as a copy of blank.
func decodeSets(data []byte, blank counters.Set) ([]counters.Set, error) {
	attrs, err := netlink.NewAttributeDecoder(data)
	if err != nil {
		return nil, err
	}
	var sets []counters.Set
	own := blank
	for attrs.Next() {
		if attrs.Type() != attrSets {
			decodeSetField(attrs, &own)
			continue
		}
		eachEntry(attrs, attrSetEntry, func(entry *netlink.AttributeDecoder) {
			set := blank
			for entry.Next() {
				decodeSetField(entry, &set)
			}
			if set.ID != nil && len(set.Values) > 0 {
				sets = append(sets, set)
			}
		})
	}
	if len(own.Values) > 0 {
		sets = append(sets, own)
	}
	return sets, attrs.Err()
}

func decodeSetField(field *netlink.AttributeDecoder, set *counters.Set) {
	switch field.Type() {
	case attrSetID:
		set.ID = new(field.Uint32())
	case attrQP:
		eachEntry(field, attrQPEntry, func(entry *netlink.AttributeDecoder) {
			for entry.Next() {
				if entry.Type() == attrLQPN {
					set.QueuePairs = append(set.QueuePairs, entry.Uint32())
				}
			}
		})
	case attrValues:
		set.Values = map[string]uint64{}
		eachEntry(field, attrValueEntry, func(entry *netlink.AttributeDecoder) {
			var name string
			var value *uint64
			for entry.Next() {
				switch entry.Type() {
				case attrValueName:
					name = entry.String()
				case attrValue:
					value = new(entry.Uint64())
				}
			}
			if name != "" && value != nil {
				set.Values[name] = *value
			}
		})
	}
}

// eachEntry visits the nested entries of one type in the table that attrs is at.
func eachEntry(attrs *netlink.AttributeDecoder, entryType uint16, visit func(*netlink.AttributeDecoder)) {
	attrs.Nested(func(table *netlink.AttributeDecoder) error {
		for table.Next() {
			if table.Type() == entryType {
				table.Nested(func(entry *netlink.AttributeDecoder) error {
					visit(entry)
					return nil
				})
			}
		}
		return nil
	})
}
