//go:build linux && (amd64 || arm64)

package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

const (
	// idleWait is how long a stop may take to be noticed on a quiet port.
	idleWait = 20 * time.Millisecond
	// fastestFrame is the time of a 4 KiB frame at 400 Gb/s.
	fastestFrame = 84 * time.Nanosecond
	// maxStampError is how far a stamp may lie outside the capture before the card's clock is disbelieved.
	maxStampError = int64(time.Second)
)

// errNullRegion says that the card took split receives, and then failed on them.
var errNullRegion = errors.New("the card failed a receive into the null memory region")

// session is one capture, on one locked thread.
type session struct {
	request  sniffer.Request
	queue    *sniffer.Queue
	tell     func(sniffer.Reply)
	stopping *atomic.Bool

	ring     *ring
	clock    *clock
	overruns overruns
	drops    sniffer.Step
	began    int64
	// splitWorks says that a frame longer than its slot has arrived.
	splitWorks bool
}

// open builds the ring, and tries the flow, so that every refusal comes before the start.
func (s *session) open(c *card) (err error) {
	best := c.bestShape(s.request.Bytes)
	if s.clock, err = c.openClock(); err != nil {
		best.unstamped = err.Error()
	}
	if err := s.openRing(c, best); err != nil {
		return err
	}
	if err := s.ring.attach(); err != nil {
		return err
	}
	s.ring.detach()
	s.tellSetup()
	return nil
}

func (s *session) openRing(c *card, from shape) error {
	r, err := openRing(c, from)
	if err == nil {
		s.ring, s.drops = r, s.overruns.choose(r, s.request.OutOfBuffer)
	}
	return err
}

func (s *session) close() {
	if s.ring != nil {
		s.ring.close()
	}
}

func (s *session) tellSetup() {
	r := s.ring
	setup := &sniffer.Setup{Receives: r.depth, Drops: s.overruns.kind, Clock: provenance.CardClock}
	copying := sniffer.Step{Name: "copy", Took: fmt.Sprintf("only the first %d bytes of a frame cross the bus", r.slot)}
	if r.slot == wholeFrame {
		copying.Took, copying.Because = "whole frames cross the bus", r.whole
	}
	stamps := sniffer.Step{Name: "time", Took: "the card's timestamps, set against system time"}
	if r.unstamped != "" {
		stamps.Took, stamps.Because, setup.Clock = "system time, late and bunched", r.unstamped, provenance.ReaderClock
	} else if r.direct.buffer == nil {
		stamps.Took, stamps.Because = "the card's timestamps at three calls a frame, too slow for 100 Gb/s", "only mlx5 shows its completion ring"
	}
	setup.Steps = []sniffer.Step{{Name: "ring", Took: r.describeRing(), Because: r.shallow}, copying, stamps, s.drops}
	s.tell(sniffer.Reply{Setup: setup})
}

// run sniffs until the stop. If split receives turn out not to work, it starts again with whole ones.
func (s *session) run() error {
	err := s.sniff()
	if errors.Is(err, errNullRegion) {
		c, whole := s.ring.card, s.ring.shape
		whole.takeWhole(err.Error() + " (frames were missed meanwhile)")
		s.close()
		if err = s.openRing(c, whole); err == nil {
			s.overruns.kind = provenance.Unknown
			s.tellSetup()
			err = s.sniff()
		}
	}
	return err
}

func (s *session) sniff() error {
	if err := s.drain(s.discard); err != nil { // what the trial left
		return err
	}
	if s.ring.unstamped == "" {
		s.clock.follow(time.Now().UnixNano())
	}
	s.began = time.Now().UnixNano()
	s.overruns.start()
	defer s.overruns.finish()
	if err := s.ring.attach(); err != nil {
		return err
	}
	s.tell(sniffer.Reply{Started: true})
	err := s.follow()
	s.ring.detach()
	if err != nil {
		return err
	}
	s.tell(sniffer.Reply{Stopped: true})
	return s.drain(s.take)
}

// step hands a batch to use, posts its receives again, and returns its size.
func (s *session) step(use func([]completion, []uint64) error) (int, error) {
	direct := s.ring.direct.buffer
	done, stamps, pollErr := s.ring.poll()
	if direct != s.ring.direct.buffer {
		s.tellSetup()
	}
	if err := cmp.Or(use(done, stamps), pollErr); err != nil {
		return 0, err
	}
	return len(done), s.ring.post(done)
}

// drain takes what a ring without a flow still holds.
func (s *session) drain(use func([]completion, []uint64) error) error {
	for left := s.ring.depth; left > 0; {
		n, err := s.step(use)
		if n == 0 || err != nil {
			return err
		}
		left -= n
	}
	return nil
}

// follow polls while frames come, and waits for an event when they do not.
func (s *session) follow() error {
	// Stamped frames can wait, which makes for batches. The nap lets a tenth of the ring fill at most.
	nap := unix.NsecToTimespec(int64(fastestFrame) * int64(s.ring.depth) / 10)
	for armed := false; !s.stopping.Load(); {
		n, err := s.step(s.take)
		switch {
		case err != nil || n == batchSize:
		case n > 0 && s.ring.unstamped == "":
			_ = unix.Nanosleep(&nap, nil) // one cut short does no harm
		case n > 0:
		case !armed:
			armed, err = true, s.ring.arm()
		default:
			var woken bool
			woken, err = s.ring.wait(idleWait)
			armed = !woken
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) discard(done []completion, _ []uint64) (err error) {
	for i := range done {
		if done[i].status != 0 {
			err = cmp.Or(err, s.failed(done[i].status))
		}
	}
	return err
}

// take filters a batch into the queue.
func (s *session) take(done []completion, stamps []uint64) error {
	defer s.queue.Publish()
	now := time.Now().UnixNano()
	if stamps = s.believed(done, stamps, now); s.ring.unstamped == "" {
		defer s.clock.follow(now)
	}
	s.ring.warm(done)
	for i := range done {
		if done[i].status != 0 {
			if err := s.failed(done[i].status); err != nil {
				return err
			}
			continue
		}
		frame := s.ring.frame(&done[i])
		s.splitWorks = s.splitWorks || int(done[i].length) > len(frame)
		at := sniffer.Locate(frame)
		if at > 0 && bth.Opcode(frame[at]) == bth.Acknowledge {
			s.overruns.noteACK(frame, at)
		}
		if keep := s.request.Filter.Keep(frame, at); keep > 0 && stamps != nil {
			s.queue.Put(s.clock.timeOf(stamps[i]), done[i].length, frame[:keep])
		} else if keep > 0 {
			s.queue.Put(now, done[i].length, frame[:keep])
		}
	}
	return nil
}

// believed returns the stamps, unless they cannot be on the clock that was read.
func (s *session) believed(done []completion, stamps []uint64, now int64) []uint64 {
	if s.ring.unstamped != "" || len(stamps) == 0 {
		return nil
	}
	// The latest comparison bounds them too, in case system time has since been set back.
	earliest, latest := min(s.began, s.clock.last.time)-maxStampError, max(now, s.clock.last.time+settingPeriod)+maxStampError
	if at := s.clock.timeOf(stamps[0]); done[0].status == 0 && (at < earliest || at > latest) {
		s.ring.unstamped = "the card's stamps do not match its clock"
		s.tellSetup()
		return nil
	}
	return stamps
}

// failed counts a completion with an error, and returns an error if the ring can take no more.
func (s *session) failed(status uint32) error {
	if status != statusFlushed {
		s.overruns.failed.Add(1)
	}
	switch {
	case s.ring.nullRegion != 0 && !s.splitWorks && status != statusFlushed:
		return errNullRegion
	case status == statusFlushed:
		return &sniffer.Fault{Reason: "the card shut the sniffer's queue down", Fix: "see what the driver says in dmesg"}
	}
	return nil
}
