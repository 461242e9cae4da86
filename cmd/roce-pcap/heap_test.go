package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func growth() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsDelayed(t *testing.T) {
	usual := growth()
	t.Setenv("GOGC", "50")
	if delayFirstCollection(); growth() != usual {
		t.Fatalf("with GOGC set, the growth went from %d to %d", usual, growth())
	}
	t.Setenv("GOGC", "")
	runtime.GC() // so that none is under way
	if delayFirstCollection(); growth() != firstGrowth {
		t.Fatalf("the growth is %d before the first collection", growth())
	}
	runtime.GC()
	for deadline := time.Now().Add(time.Minute); growth() != usual; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the growth is %d after the first collection, want %d", growth(), usual)
		}
	}
}
