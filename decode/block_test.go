package decode_test

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// mixedRecords has every wrapping, some damaged, cut by a mirror or given a trailer, so that earlier frames bear on later ones.
func mixedRecords(random *rand.Rand) (records []capture.Record) {
	all := wrappings()
	for i := range 3000 {
		r := all[random.IntN(len(all))].record()
		switch r.Time += int64(i) * 1000; random.IntN(8) {
		case 0:
			r.Data = changed(r.Data, random.IntN(len(r.Data)), byte(random.Uint32()))
		case 1:
			r.Data = r.Data[:len(r.Data)-random.IntN(12)]
		}
		if i < 2000 {
			r.Data = slices.Concat(r.Data, make([]byte, 4))
		}
		r.Length = uint32(len(r.Data))
		records = append(records, *r)
	}
	return records
}

func TestBlocksAgreeWithDecode(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	records := mixedRecords(random)
	single, shared := decode.NewDecoder(decode.Options{}), decode.NewDecoder(decode.Options{})
	var blocks [3]decode.Block
	for round := range slices.Chunk(records, 30) {
		parts := slices.Collect(slices.Chunk(round, 10))
		for _, i := range random.Perm(len(parts)) {
			shared.Parse(parts[i], &blocks[i])
		}
		for i, part := range parts {
			shared.Commit(part, &blocks[i])
			for n, got := range blocks[i].Packets {
				var want decode.Packet
				single.Decode(&part[n], &want)
				if got.Control, want.Control = nil, nil; got != want {
					t.Fatalf("frame %x (-alone +in a block):\n%s", part[n].Data, cmp.Diff(want, got))
				}
			}
		}
	}
	if diff := cmp.Diff(single.Mirrors(), shared.Mirrors()) + cmp.Diff(single.Hints(), shared.Hints(), cmp.Comparer(func(a, b netip.Addr) bool { return a == b })); diff != "" {
		t.Error(diff)
	}
}

func TestHeadIsTheStartOfAReliableSend(t *testing.T) {
	d := decode.NewDecoder(decode.Options{})
	var p decode.Packet // reused, so that an earlier head shows
	for _, test := range []struct {
		opcode             bth.Opcode
		payload, cut, want int
	}{
		{bth.SendOnly, 200, 1000, decode.HeadSize}, {bth.SendOnlyInvalidate, 13, 1000, 13}, {bth.SendFirst, 256, 64, 10},
		{bth.SendFirst, 256, 54, 0}, {bth.SendMiddle, 256, 1000, 0}, {bth.WriteOnly, 200, 1000, 0}, {bth.SendOnly, 0, 1000, 0},
	} {
		h := write()
		h.Opcode = test.opcode
		r := record(ethernet(0x0800, roce4(h, pattern(test.payload))))
		r.Data = r.Data[:min(len(r.Data), test.cut)]
		if d.Decode(r, &p); !slices.Equal(p.Head(), pattern(test.want)) {
			t.Errorf("%+v: got %x", test, p.Head())
		}
	}
}
