//go:build linux && (amd64 || arm64)

package verbs

import (
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

const (
	// overrunPeriod is how often the counter is read. That is a firmware command, so the thread that polls never does it.
	overrunPeriod = 250 * time.Millisecond
	// counterLifespan is a little more than the time for which the kernel gives the same value again.
	counterLifespan = 15 * time.Millisecond
)

// overruns counts the frames that the card had for the sniffer and could not deliver.
type overruns struct {
	queue *sniffer.Queue
	own   []netip.Addr
	// failed counts completions with an error, and rnrNAKs those that this host was seen to send.
	failed, rnrNAKs atomic.Uint64

	kind    string
	read    func() (uint64, error)
	reading uint64
	rise    uint64
	// before is the count from an earlier ring.
	before uint64

	stop    chan struct{}
	stopped sync.WaitGroup
}

// choose picks the ring's own counter set, or else the port's counter, and says which.
func (o *overruns) choose(r *ring, portCounter string) sniffer.Step {
	if r.counterSet != nil {
		o.kind, o.read = provenance.Counted, r.counterSet.outOfBuffer
		return sniffer.Step{Name: "drops", Took: "drops counted by the sniffer's own counter set"}
	}
	o.kind, o.read = provenance.Estimated, func() (uint64, error) {
		text, _ := os.ReadFile(portCounter)
		return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	}
	if _, err := o.read(); err != nil {
		o.kind = provenance.Unknown
		return sniffer.Step{Name: "drops", Took: "drops unknown", Because: "the port has no out_of_buffer, and " + r.withoutCounterSet.Error()}
	}
	return sniffer.Step{Name: "drops", Took: "drops estimated from the port's out_of_buffer", Because: r.withoutCounterSet.Error()}
}

// start keeps the queue's count fresh until finish.
func (o *overruns) start() {
	o.reading, _ = o.read() // if it fails, so do the later ones
	o.before, o.rise, o.stop = o.queue.Overruns(), 0, make(chan struct{})
	o.failed.Store(0)
	o.rnrNAKs.Store(0)
	o.stopped.Go(func() {
		ticker := time.NewTicker(overrunPeriod)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				o.publish() // of the reading before, whose RNR NAKs have all been seen by now
				o.update()
			case <-o.stop:
				return
			}
		}
	})
}

// finish makes the count final. The flow must be gone, and the ring drained.
func (o *overruns) finish() {
	close(o.stop)
	o.stopped.Wait()
	time.Sleep(counterLifespan)
	o.update()
	o.publish()
}

// update adds the counter's rise. It has 32 bits, and a fall that no wrap explains is a reset.
func (o *overruns) update() {
	if now, err := o.read(); err == nil {
		if rise := uint32(now - o.reading); rise < 1<<31 {
			o.rise += uint64(rise)
		}
		o.reading = now
	}
}

func (o *overruns) publish() {
	count := o.rise
	if o.kind == provenance.Estimated {
		count -= min(o.rnrNAKs.Load(), count)
	}
	o.queue.SetOverruns(max(o.before+count+o.failed.Load(), o.queue.Overruns()))
}

// noteACK looks at an acknowledgement whose BTH is at that offset in a plain frame.
func (o *overruns) noteACK(frame []byte, at int) {
	if len(frame) <= at+bth.Size || !bth.Syndrome(frame[at+bth.Size]).IsRNR() {
		return
	}
	const udpSize, shortestIPv6 = 8, 14 + 40
	addresses := frame[:at-udpSize] // the IP header ends with the source and the destination
	source := netip.AddrFrom4([4]byte(addresses[len(addresses)-8:]))
	if len(addresses) >= shortestIPv6 {
		source = netip.AddrFrom16([16]byte(addresses[len(addresses)-32:]))
	}
	if slices.Contains(o.own, source) {
		o.rnrNAKs.Add(1)
	}
}
