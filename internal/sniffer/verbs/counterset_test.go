//go:build linux && (amd64 || arm64)

package verbs

import (
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/nldev"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// overrunCount is a port with a stranger's set, and ours with ID 9.
type overrunCount uint64

func (n *overrunCount) Sets() ([]nldev.Set, error) {
	return []nldev.Set{{ID: 8, Values: map[string]uint64{"out_of_buffer": 777}}, {ID: 9, Values: map[string]uint64{"out_of_buffer": uint64(*n)}}}, nil
}

func (*overrunCount) Close() {}

func TestOwnCounterSetCountsExactly(t *testing.T) {
	count := overrunCount(1<<32 - 10)
	set := &counterSet{port: &count, id: 9}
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
