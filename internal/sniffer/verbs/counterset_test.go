//go:build linux && (amd64 || arm64)

package verbs

import (
	"errors"
	"os"
	"testing"

	"github.com/mdlayher/netlink"
	"github.com/mdlayher/netlink/nltest"
	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

type encoder = *netlink.AttributeEncoder

func encode(fill func(encoder)) []byte {
	e := netlink.NewAttributeEncoder()
	fill(e)
	data, _ := e.Encode()
	return data
}

// setsAnswer lists a stranger's set, and ours with ID 9.
func setsAnswer(outOfBuffer uint64) []byte {
	table := func(e encoder, kind, entry uint16, rows ...func(encoder)) {
		e.Bytes(kind, encode(func(e encoder) {
			for _, row := range rows {
				e.Bytes(entry, encode(row))
			}
		}))
	}
	value := func(name string, n uint64) func(encoder) {
		return func(e encoder) { e.String(attrValueName, name); e.Uint64(attrValue, n) }
	}
	set := func(id uint32, n uint64) func(encoder) {
		return func(e encoder) {
			e.Uint32(attrSetID, id)
			table(e, attrValues, attrValueEntry, value("out_of_sequence", 5), value("out_of_buffer", n))
		}
	}
	return encode(func(e encoder) { table(e, attrSets, attrSetEntry, set(8, 777), set(9, outOfBuffer)) })
}

// kernel answers as Linux's RDMA netlink does, for QP 0x99 on port 2 of its device 4.
func kernel(t *testing.T, refusal unix.Errno, outOfBuffer *uint64) *counterSet {
	conn := nltest.Dial(func(requests []netlink.Message) ([]netlink.Message, error) {
		answer, asked := requests[0], attributes(requests[0].Data)
		switch {
		case answer.Header.Type == cmdGet:
			answer.Data = encode(func(e encoder) { e.Uint32(attrDevIndex, 4); e.String(attrDevName, "mlx5_0") })
		case asked.number(attrDevIndex) != 4 || asked.number(attrPortIndex) != 2 || asked.number(attrResource) != attrQP:
			return nltest.Error(int(unix.EINVAL), requests)
		case refusal != 0:
			return nltest.Error(int(refusal), requests)
		case answer.Header.Type == cmdStatSet && asked.number(attrLQPN) == 0x99 && asked.number(attrMode) == modeManual:
			answer.Data = encode(func(e encoder) { e.Uint32(attrSetID, 9) })
		default:
			answer.Data = setsAnswer(*outOfBuffer)
		}
		return []netlink.Message{answer}, nil
	})
	t.Cleanup(func() { _ = conn.Close() })
	return &counterSet{conn: conn, port: 2}
}

func TestOwnCounterSetCountsExactly(t *testing.T) {
	count := uint64(1<<32 - 10)
	set := kernel(t, 0, &count)
	if err := set.bind("mlx5_0", 0x99); err != nil {
		t.Fatal(err)
	}
	o := &overruns{queue: sniffer.NewQueue(make([]byte, 2*sniffer.QueueOverhead))}
	step := o.choose(&ring{counterSet: set}, "")
	o.reading, _ = o.read()
	count = 32
	o.rnrNAKs.Add(5) // which are another queue pair's
	o.failed.Add(1)
	o.update()
	o.publish()
	if got := o.queue.Overruns(); got != 43 || o.kind != provenance.Counted || step.Because != "" {
		t.Errorf("%d overruns, %s: %v", got, o.kind, step)
	}
}

func TestCounterSetRefusals(t *testing.T) {
	if err := kernel(t, unix.EPERM, nil).bind("mlx5_0", 0x99); !errors.Is(err, os.ErrPermission) {
		t.Errorf("without rights: %v", err)
	}
	if err := kernel(t, 0, nil).bind("mlx5_1", 0x99); err == nil {
		t.Error("it bound to a device that is not listed")
	}
}

func FuzzAttributes(f *testing.F) {
	f.Add(setsAnswer(3))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, set := range attributes(data).table(attrSets, attrSetEntry) {
			if len(set.text(attrValueName)) > len(data) || set.number(attrSetID) != 0 && len(set) == 0 {
				t.Errorf("%x gave more than it holds", data)
			}
		}
	})
}
