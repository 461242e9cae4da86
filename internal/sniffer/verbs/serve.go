//go:build linux && (amd64 || arm64)

package verbs

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// Serve does what roce-pcap asks on standard input. It fails only if no request comes; other faults go into its replies.
func Serve() error {
	runtime.LockOSThread() // for errno
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGABRT)

	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.NewFile(sniffer.RepliesFD, "replies"))
	s := &session{stopping: new(atomic.Bool)}
	s.tell = func(r sniffer.Reply) { _ = replies.Encode(r) } // a reader that has gone has closed our input too
	if err := requests.Decode(&s.request); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}

	start, closed, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		if requests.Decode(new(bool)) == nil {
			close(start)
			_ = requests.Decode(new(bool)) // it returns at the end of the input
		}
		close(closed)
	}()
	last := sniffer.Reply{Ended: true}
	go func() {
		select {
		case got := <-signals:
			last.Signal = unix.SignalName(got.(syscall.Signal))
		case <-closed:
		}
		s.stopping.Store(true)
		close(ended)
	}()

	if err := s.serve(start, ended); err != nil {
		s.tell(sniffer.Reply{Ended: true, Fault: explain(err)})
	} else if s.request.Device != "" {
		<-ended
		s.tell(last)
	}
	return nil
}

func (s *session) serve(start, ended <-chan struct{}) error {
	if s.request.Protocol != sniffer.Protocol {
		return &sniffer.Fault{Reason: sniffer.Program + " is from another release", Fix: "install both programs from one release"}
	}
	l, err := loadLibrary()
	if err != nil {
		return err
	}
	if s.request.Device == "" {
		survey := sniffer.Reply{Refusal: missingRights(), Ended: true}
		if err = l.eachDevice(func(name string, _ uintptr) { survey.Devices = append(survey.Devices, name) }); err == nil {
			s.tell(survey)
		}
		return err
	}
	if err := errors.Join(s.request.Filter.Prepare(), s.mapQueue()); err != nil {
		return err
	}
	c, err := openCard(l, s.request.Device, s.request.Port)
	if err != nil {
		return err
	}
	defer c.close()
	defer s.close()
	if err := s.open(c); err != nil {
		return err
	}
	select {
	case <-start:
		return s.run()
	case <-ended:
		return nil
	}
}

func (s *session) mapQueue() error {
	var stat unix.Stat_t
	if err := unix.Fstat(sniffer.QueueFD, &stat); err != nil || stat.Size <= sniffer.QueueOverhead {
		return errors.New("no queue came with the request")
	}
	memory, err := unix.Mmap(sniffer.QueueFD, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return fmt.Errorf("map the queue: %w", err)
	}
	s.queue = sniffer.NewQueue(memory)
	s.overruns.queue, s.overruns.own = s.queue, s.request.Addresses
	return nil
}
