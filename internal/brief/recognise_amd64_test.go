package brief

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/span"
)

// noisyRun gives r the spans of a run whose frames differ from one random frame in at most a bit.
func noisyRun(r *Reader, random *rand.Rand) *capture.Record {
	run := &capture.Record{ID: capture.FrameID(random.Uint64()), Interface: uint16(random.Uint32()), Direction: capture.Direction(random.IntN(3))}
	model, lengths := make([]byte, headers4Size), span.Lengths(random.Uint32())
	for i := range model {
		model[i] = uint8(random.Uint32())
	}
	n := model[macsSize:]
	if random.IntN(2) == 0 {
		le.PutUint16(n, typeVLAN)
		n = n[tagSize:]
	}
	if random.IntN(4) == 0 {
		be.PutUint32(n[bth4At+4:], random.Uint32N(managementQP+2))
	}
	for i := range r.spans {
		run.Data = append(run.Data, make([]byte, random.IntN(8))...)
		r.spans[i] = span.Span{Time: random.Int64(), At: uint32(len(run.Data)), Lengths: lengths}
		run.Data = append(run.Data, model...)
		if i > 0 && random.IntN(4) == 0 {
			run.Data[len(run.Data)-1-random.IntN(len(model))] ^= 1 << random.IntN(8)
		}
	}
	return run
}

// teach makes the key of a run's first frame known.
func teach(r *Reader, run *capture.Record, putOffTo uint32) {
	r.recognise4(run, make([]Frame, 1))
	k := r.unfinished[0].key
	*r.entry(k), r.putOffs = entry{key: k, Shape: Shape{Payload: 1, Size: 2, iface: 3}, putOffTo: putOffTo}, 0
}

func TestAssemblyAgreesWithGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	known, putOff := 0, 0
	for round := range 2000 {
		inGo := &Reader{}
		run := noisyRun(inGo, random)
		teach(inGo, run, []uint32{managementQP, NotRoCE}[round%2])
		if round%3 == 0 { // another key takes the entry's place, and differs in one word
			k := &inGo.entry(inGo.unfinished[0].key).key
			*[]*uint64{&k.link, &k.ip, &k.udp, &k.bth}[random.IntN(4)] ^= 1 << random.IntN(64)
		}
		inAssembly, n := *inGo, 1+random.IntN(runLength)
		want, got := make([]Frame, runLength+1), make([]Frame, runLength+1)
		inGo.recognise4(run, want[:n])
		inAssembly.recognise4Fast(run, got[:n])
		if !slices.Equal(got, want) || inAssembly.putOffs != inGo.putOffs || inAssembly.unfinished != inGo.unfinished {
			t.Fatalf("round %d: got\n%+v\n%+v\nwant\n%+v\n%+v", round, got[:n], inAssembly.unfinished[:inAssembly.putOffs], want[:n], inGo.unfinished[:inGo.putOffs])
		}
		known, putOff = known+n-int(inGo.putOffs), putOff+int(inGo.putOffs)
	}
	if known == 0 || putOff == 0 {
		t.Errorf("%d frames were known, and %d put off", known, putOff)
	}
}

func BenchmarkRecognise(b *testing.B) {
	r, frames := &Reader{}, make([]Frame, runLength)
	run := noisyRun(r, rand.New(rand.NewPCG(1, 1)))
	teach(r, run, 0)
	for name, recognise := range map[string]func(*capture.Record, []Frame){"Go": r.recognise4, "assembly": r.recognise4Fast} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.putOffs = 0
				recognise(run, frames)
			}
		})
	}
}
