package sniffer

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// Frames of random sizes cross a small queue in bursts. Each arrives whole and in order, or is counted.
func TestQueueLosesOnlyWhatItCounts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	memory := make([]byte, QueueOverhead+3000)
	writer, reader := NewQueue(memory), NewQueue(memory)
	frame := func(n int64) []byte { return bytes.Repeat([]byte{byte(n)}, 1+int(n*37%300)) }
	var put, taken, latest int64
	for round := range 20_000 {
		for range random.IntN(12) {
			put++
			writer.Put(put, uint32(2*put), frame(put))
		}
		writer.Publish()
		for left := random.IntN(14); left > 0 || round == 19_999; left-- {
			data, time, length := reader.Take()
			if data == nil {
				break
			}
			if time <= latest || length != uint32(2*time) || !bytes.Equal(data, frame(time)) {
				t.Fatalf("after frame %d came %d, of length %d: %x", latest, time, length, data)
			}
			taken, latest = taken+1, time
		}
	}
	if dropped := int64(reader.Dropped()); taken+dropped != put || dropped == 0 || dropped > put/2 {
		t.Errorf("%d put, %d taken and %d dropped", put, taken, dropped)
	}
}
