package analyze

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// writers makes WRITE packets, each in order for its queue pair.
type writers struct {
	psns  map[uint32]bth.PSN
	count int64
}

func (w *writers) packet(qp uint32) decode.Packet {
	w.count++
	w.psns[qp]++
	return decode.Packet{
		Kind: decode.RoCE, Time: 101 * w.count, Src: decode.Addr{1}, Dst: decode.Addr{2}, Opcode: bth.WriteMiddle,
		DestQP: 100 + qp, PSN: w.psns[qp], Payload: 1024, Size: 1068, Length: 1082,
	}
}

func (w *writers) packets(n int, qp func() uint32) (packets []decode.Packet) {
	for range n {
		packets = append(packets, w.packet(qp()))
	}
	return packets
}

// The reader is three batches ahead and helps with some. Meanwhile queue pairs begin, and others are used anew.
func TestLookaheadLeavesTheResultAlone(t *testing.T) {
	random, w := rand.New(rand.NewPCG(1, 1)), writers{psns: map[uint32]bth.PSN{}}
	single, batched, ahead := New(Options{}), New(Options{}), &lookahead{}
	var batches [4]brief.Batch
	pairs, used, outdated := uint32(3), 0, 0
	const rounds = 1500
	for round := range rounds + len(batches) {
		b := &batches[round%len(batches)]
		if b.Noted && b.Note.(*foundHalves).in == batched.table.shared {
			used++
		} else if b.Noted {
			outdated++
		}
		batched.AddBatch(b, nil)
		ahead.offer(&batched.table, batched.totals.Frames)
		if round >= rounds {
			continue
		}
		switch random.IntN(40) {
		case 0:
			pairs++
		case 1:
			w.psns[random.Uint32N(pairs)] += 2 * farJump
		}
		packets := w.packets(random.IntN(3*blockSize), func() uint32 { return random.Uint32N(pairs) })
		for i := range packets {
			single.Add(&packets[i])
		}
		if b.Wrap(packets); random.IntN(3) > 0 {
			ahead.find(b)
		}
	}
	if used < rounds/4 || outdated == 0 {
		t.Errorf("%d lookups were used and %d outdated: the test needs both", used, outdated)
	}
	anyField := cmp.Exporter(func(reflect.Type) bool { return true })
	if diff := cmp.Diff(single.Result(), batched.Result(), anyField); diff != "" {
		t.Error(diff)
	}
}

func TestASharedDirectoryNeverChanges(t *testing.T) {
	table, f := newTable(), &flow{}
	for qp := range uint32(4 * minSlots) {
		table.share()
		shared, before := table.shared, slices.Clone(table.slots)
		if h := table.put(f, qp); table.find(&decode.Packet{DestQP: qp}) != h {
			t.Fatalf("half %d is not in the table", qp)
		}
		if table.shared != nil || !slices.Equal(shared.slots, before) {
			t.Fatalf("half %d changed a table that is shared", qp)
		}
	}
}

func TestAChangingTableIsNotShared(t *testing.T) {
	table, f, ahead, frames := newTable(), &flow{}, &lookahead{}, uint64(0)
	offeredAfter := func(more int) bool {
		frames += uint64(more)
		ahead.offer(&table, frames)
		return ahead.offered.Load() != nil
	}
	for qp := range uint32(4 * minSlots) {
		table.put(f, qp)
		if offeredAfter(1) || offeredAfter(len(table.slots)-1) || !offeredAfter(1) {
			t.Fatalf("after half %d, want %d slots offered once as many frames have passed", qp, len(table.slots))
		}
	}
}
