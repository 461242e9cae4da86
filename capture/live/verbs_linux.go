package live

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// minQueueSize holds some dozens of the longest frames.
const minQueueSize = 512 << 10

// verbs reads an RDMA device through roce-pcap-verbs, which leaves the frames, already cut, in shared memory.
type verbs struct {
	*verbsProcess
	target  target
	notices *notices
	memory  []byte
	queue   *sniffer.Queue
	told    []sniffer.Step
	fault   error

	stopping sync.Once
	stopped  chan struct{}
}

func openVerbs(t target, options Options, notices *notices) (backend, error) {
	request := sniffer.Request{
		Device: t.rdma.Name, Port: t.port.Number, Bytes: options.SnapLength,
		OutOfBuffer: filepath.Join(t.port.Dir, "hw_counters", "out_of_buffer"), Addresses: t.addresses(),
	}
	if options.Filter != "" {
		request.Bytes = math.MaxUint16 // the expression may look at any byte, or at the length
	}
	var err error
	if request.Filter, err = userFilter(options); err != nil {
		return nil, err
	}
	v := &verbs{target: t, notices: notices, stopped: make(chan struct{})}
	shared, err := v.mapQueue(max(options.BufferSize, minQueueSize))
	if err != nil {
		return nil, fmt.Errorf("set up the buffer (see -B): %w", err)
	}
	defer shared.Close()
	if v.verbsProcess, err = startVerbs(options.Sniffer, request, shared); err == nil {
		_, err = v.answer()
	}
	if err != nil {
		_ = v.close()
		return nil, err
	}
	v.tellFallbacks()
	return v, nil
}

func (v *verbs) mapQueue(size int) (*os.File, error) {
	fd, err := unix.MemfdCreate("roce-pcap", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	shared := os.NewFile(uintptr(fd), "queue")
	if err = shared.Truncate(int64(sniffer.QueueOverhead + size)); err == nil {
		v.memory, err = unix.Mmap(fd, 0, sniffer.QueueOverhead+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	}
	if err != nil {
		return nil, errors.Join(err, shared.Close())
	}
	v.queue = sniffer.NewQueue(v.memory)
	return shared, nil
}

func (v *verbs) granted() *sniffer.Setup { return v.setup.Load() }

// tellFallbacks passes on each step that the sniffer had to take down, once.
func (v *verbs) tellFallbacks() {
	for _, step := range v.granted().Steps {
		if step.Because != "" && !slices.Contains(v.told, step) {
			v.told = append(v.told, step)
			v.notices.add("%s: %v", v.target.name, step)
		}
	}
}

func (v *verbs) start() error {
	v.send(true)
	_, err := v.answer()
	return err
}

func (v *verbs) next(record *capture.Record) error {
	if record.Data, record.Time, record.Length = v.queue.Take(); record.Data != nil {
		return nil
	}
	for range idleWait / snifferPoll {
		ended := v.endsWithin(snifferPoll)
		if record.Data, record.Time, record.Length = v.queue.Take(); record.Data != nil {
			return nil
		} else if ended {
			return v.end()
		}
	}
	if v.tellFallbacks(); !v.target.isPresent() {
		v.fault = fmt.Errorf("the device %s has vanished", v.target.name)
		v.stop()
	}
	return capture.ErrIdle
}

// end says why there are no more frames.
func (v *verbs) end() error {
	v.tellFallbacks()
	if v.fault == nil && v.last.Fault == nil {
		// srun and systemd signal both programs at once, and that is an orderly stop.
		const signalsApart = 500 * time.Millisecond
		select {
		case <-v.stopped:
			return io.EOF
		case <-time.After(signalsApart):
		}
	}
	v.fault = cmp.Or(v.fault, v.whyEnded())
	return v.fault
}

// stop returns as soon as the flow is gone, so that counters which are read next end where the frames do.
func (v *verbs) stop() {
	v.stopping.Do(func() {
		close(v.stopped)
		go v.finish()
		_, _ = v.answer() // next reports a fault
	})
}

func (v *verbs) stats() Stats {
	select {
	case <-v.stopped:
		v.endsWithin(verbsPatience) // for the final count
	default:
	}
	v.tellFallbacks()
	s := Stats{QueueDropped: v.queue.Dropped()}
	if overruns := v.queue.Overruns(); overruns > 0 || v.granted().Drops != provenance.Unknown {
		s.InterfaceDropped = &overruns
	}
	return s
}

func (v *verbs) close() error {
	if v.verbsProcess != nil {
		v.finish()
	}
	if memory := v.memory; memory != nil {
		v.memory = nil
		return unix.Munmap(memory)
	}
	return nil
}
