package feed

import (
	"runtime"
	"sync/atomic"

	"github.com/roce-pcap/roce-pcap/internal/brief"
)

// leastTurn is how many batches pass, counting both ways, before the cores may be traded again. Where one
// side simply has more to do, trading gains nothing and costs it its cache, so a turn must last some milliseconds.
const leastTurn = 4 * batches

// turns lets the reader and its caller trade cores when one of them holds the other up.
//
// Cores often differ in speed by half, because they are of two kinds or because one's twin
// thread is busy. Two sides that stay put both go at the slower core's pace, and two that trade go at the average.
type turns struct{ passed atomic.Int32 }

// pass hands a batch to the other side. queued is how many wait for this side.
func (t *turns) pass(to chan<- *brief.Batch, batch *brief.Batch, queued int) {
	to <- batch
	if otherWaited := queued == batches-1; t.passed.Add(1) >= leastTurn && otherWaited {
		// A goroutine that was just woken runs next on its waker's core, and the idle core picks up one that yields.
		t.passed.Store(0)
		runtime.Gosched()
	}
}
