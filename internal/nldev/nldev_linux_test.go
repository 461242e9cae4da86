package nldev

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/mdlayher/netlink"
	"github.com/mdlayher/netlink/nltest"
	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/testkit/oracle"
)

type encoder = *netlink.AttributeEncoder

func encode(fill func(encoder)) []byte {
	e := netlink.NewAttributeEncoder()
	fill(e)
	data, _ := e.Encode()
	return data
}

// setsAnswer lists two bound sets, which rxe lacks.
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
			table(e, attrQP, attrQPEntry, func(e encoder) { e.Uint32(attrLQPN, 170+id) })
			table(e, attrValues, attrValueEntry, value("out_of_sequence", 5), value("out_of_buffer", n))
		}
	}
	return encode(func(e encoder) { table(e, attrSets, attrSetEntry, set(8, 777), set(9, outOfBuffer)) })
}

// kernel answers as Linux's RDMA netlink does, for QP 0x99 on port 2 of its device 4.
func kernel(t *testing.T, refusal unix.Errno) *netlink.Conn {
	conn := nltest.Dial(func(requests []netlink.Message) ([]netlink.Message, error) {
		answer, asked := requests[0], Attributes(requests[0].Data)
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
			answer.Data = setsAnswer(1 << 40)
		}
		return []netlink.Message{answer}, nil
	})
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestBoundSets(t *testing.T) {
	port, err := find(kernel(t, 0), "mlx5_0", 2)
	if err != nil {
		t.Fatal(err)
	}
	if id, err := port.Bind(0x99); id != 9 || err != nil {
		t.Errorf("the new set is %d: %v", id, err)
	}
	got, err := port.Sets()
	want := []Set{
		{8, []uint32{178}, map[string]uint64{"out_of_sequence": 5, "out_of_buffer": 777}},
		{9, []uint32{179}, map[string]uint64{"out_of_sequence": 5, "out_of_buffer": 1 << 40}},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestRefusals(t *testing.T) {
	port, err := find(kernel(t, unix.EPERM), "mlx5_0", 2)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := port.Bind(0x99); !errors.Is(err, os.ErrPermission) {
		t.Errorf("without rights: %v", err)
	}
	if _, err := find(kernel(t, 0), "mlx5_1", 2); err == nil {
		t.Error("it found a device that is not listed")
	}
}

func TestConstantsMatchTheKernelsHeader(t *testing.T) {
	source, file := "#include <rdma/rdma_netlink.h>\n", filepath.Join(t.TempDir(), "claims.c")
	for name, value := range map[string]int{
		"RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET)":      cmdGet,
		"RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_STAT_SET)": cmdStatSet,
		"RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_STAT_GET)": cmdStatGet,

		"RDMA_NLDEV_ATTR_DEV_INDEX": attrDevIndex, "RDMA_NLDEV_ATTR_DEV_NAME": attrDevName, "RDMA_NLDEV_ATTR_PORT_INDEX": attrPortIndex,
		"RDMA_NLDEV_ATTR_RES_QP": attrQP, "RDMA_NLDEV_ATTR_RES_QP_ENTRY": attrQPEntry, "RDMA_NLDEV_ATTR_RES_LQPN": attrLQPN, "RDMA_NLDEV_ATTR_STAT_MODE": attrMode,
		"RDMA_NLDEV_ATTR_STAT_RES": attrResource, "RDMA_NLDEV_ATTR_STAT_COUNTER": attrSets, "RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY": attrSetEntry,
		"RDMA_NLDEV_ATTR_STAT_COUNTER_ID": attrSetID, "RDMA_NLDEV_ATTR_STAT_HWCOUNTERS": attrValues, "RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY": attrValueEntry,
		"RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME": attrValueName, "RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE": attrValue, "RDMA_COUNTER_MODE_MANUAL": modeManual,
	} {
		source += fmt.Sprintf("_Static_assert(%s == %d, %[1]q);\n", name, value)
	}
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	oracle.Run(t, "gcc", "-fsyntax-only", file)
}

func FuzzSets(f *testing.F) {
	f.Add(setsAnswer(3))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, set := range Attributes(data).sets() {
			if len(set.Values) == 0 || len(set.Values)+len(set.QueuePairs) > len(data) {
				t.Errorf("%x gave %+v", data, set)
			}
		}
	})
}
