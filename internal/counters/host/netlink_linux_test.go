package host

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/mdlayher/netlink"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// boundSetAnswer is laid out as the kernel's nldev answers a dump of per-QP counters, which rxe lacks.
func boundSetAnswer(t testing.TB) []byte {
	entry := func(e *netlink.AttributeEncoder, table, entry uint16, fill func(*netlink.AttributeEncoder)) {
		e.Nested(table, func(e *netlink.AttributeEncoder) error {
			e.Nested(entry, func(e *netlink.AttributeEncoder) error {
				fill(e)
				return nil
			})
			return nil
		})
	}
	message := netlink.NewAttributeEncoder()
	message.String(attrDevName, "mlx5_0")
	entry(message, attrSets, attrSetEntry, func(set *netlink.AttributeEncoder) {
		set.Uint32(attrPortIndex, 1)
		set.Uint32(attrSetID, 4)
		entry(set, attrQP, attrQPEntry, func(qp *netlink.AttributeEncoder) { qp.Uint32(attrLQPN, 178) })
		entry(set, attrValues, attrValueEntry, func(value *netlink.AttributeEncoder) {
			value.String(attrValueName, "out_of_sequence")
			value.Uint64(attrValue, 1<<40)
		})
	})
	data, err := message.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestDecodeBoundSets(t *testing.T) {
	got, err := decodeSets(boundSetAnswer(t), counters.Set{Device: "mlx5_0"})
	want := []counters.Set{{Device: "mlx5_0", ID: new(uint32(4)), QueuePairs: []uint32{178}, Values: map[string]uint64{"out_of_sequence": 1 << 40}}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func FuzzDecodeSets(f *testing.F) {
	f.Add(boundSetAnswer(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		sets, _ := decodeSets(data, counters.Set{})
		for _, set := range sets {
			if len(set.Values) == 0 {
				t.Errorf("an empty set: %+v", set)
			}
		}
	})
}
