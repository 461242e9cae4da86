package live

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

const (
	// minQueueSize holds some dozens of the longest frames.
	minQueueSize = 512 << 10
	// verbsPatience bounds each wait for the sniffer, whose firmware commands may never return.
	verbsPatience = 30 * time.Second
)

// verbsProcess is a running roce-pcap-verbs. It gets none of this process's capabilities.
type verbsProcess struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	// answers has the first reply, and the one that says Started. It is closed when the process has ended.
	answers chan sniffer.Reply
	setup   atomic.Pointer[sniffer.Setup]
	ended   chan struct{}
	last    sniffer.Reply // valid once ended
}

func startVerbs(path string, request sniffer.Request, queue *os.File) (p *verbsProcess, err error) {
	if path == "" {
		if path, err = FindSniffer(); err != nil {
			return nil, err
		}
	}
	replies, replier, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer replier.Close()
	p = &verbsProcess{cmd: exec.Command(path, sniffer.Argument), answers: make(chan sniffer.Reply, 2), ended: make(chan struct{})}
	var complaints bytes.Buffer
	p.cmd.ExtraFiles, p.cmd.Stderr = []*os.File{replier, queue}, &complaints
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for us, and we pass the stop on
	if p.requests, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		_ = replies.Close()
		return nil, &sniffer.Fault{Reason: "the sniffer does not start (" + err.Error() + ")", Fix: "it needs glibc, so run it on the host, or in a container that has glibc and libibverbs"}
	}
	go p.listen(replies, &complaints)
	request.Protocol = sniffer.Protocol
	p.send(request)
	return p, nil
}

// send ignores a sniffer that has ended, since its last reply says why.
func (p *verbsProcess) send(message any) { _ = json.NewEncoder(p.requests).Encode(message) }

func (p *verbsProcess) listen(replies *os.File, complaints *bytes.Buffer) {
	defer close(p.answers)
	defer close(p.ended)
	defer replies.Close()
	opened, started := false, false
	for decoder := json.NewDecoder(replies); !p.last.Ended; {
		var reply sniffer.Reply
		if decoder.Decode(&reply) != nil {
			break
		}
		if p.last = reply; reply.Setup != nil {
			p.setup.Store(reply.Setup)
		}
		if reply.Fault == nil && (!opened || reply.Started && !started) {
			opened, started = true, reply.Started
			p.answers <- reply
		}
	}
	if err := p.cmd.Wait(); !p.last.Ended {
		said, _, _ := strings.Cut(strings.TrimSpace(complaints.String()), "\n")
		p.last.Fault = &sniffer.Fault{Reason: strings.TrimSuffix(fmt.Sprintf("the sniffer died (%v): %s", err, said), ": "), Fix: "please report it, with what 'roce-pcap devices --test' says"}
	}
}

func (p *verbsProcess) answer() (sniffer.Reply, error) {
	select {
	case reply, ok := <-p.answers:
		if !ok {
			return reply, p.whyEnded()
		}
		return reply, nil
	case <-time.After(verbsPatience):
		return sniffer.Reply{}, &sniffer.Fault{Reason: fmt.Sprint("the card has not answered for ", verbsPatience), Fix: "see what the driver says in dmesg"}
	}
}

func (p *verbsProcess) whyEnded() error {
	if p.last.Fault != nil {
		return p.last.Fault
	}
	return errors.New("the sniffer got " + cmp.Or(p.last.Signal, "a stop"))
}

func (p *verbsProcess) endsWithin(limit time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(limit):
		return false
	}
}

// finish asks the sniffer to release the device, and waits for that.
func (p *verbsProcess) finish() {
	_ = p.requests.Close()
	if !p.endsWithin(verbsPatience) {
		_ = p.cmd.Process.Kill() // the kernel releases the device
	}
}

// surveyVerbs asks the sniffer what it could do here.
func surveyVerbs(path string) (reply sniffer.Reply) {
	p, err := startVerbs(path, sniffer.Request{}, nil)
	if err == nil {
		defer p.finish()
		reply, err = p.answer()
	}
	if err != nil && !errors.As(err, &reply.Fault) {
		reply.Fault = &sniffer.Fault{Reason: err.Error(), Fix: "try again"}
	}
	return reply
}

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

func (v *verbs) stop() {
	v.stopping.Do(func() {
		close(v.stopped)
		v.finish()
	})
}

func (v *verbs) stats() Stats {
	v.tellFallbacks()
	s := Stats{QueueDropped: v.queue.Dropped()}
	if overruns := v.queue.Overruns(); overruns > 0 || v.granted().Drops != provenance.Unknown {
		s.InterfaceDropped = &overruns
	}
	return s
}

func (v *verbs) close() error {
	if v.verbsProcess != nil {
		v.stop()
	}
	if memory := v.memory; memory != nil {
		v.memory = nil
		return unix.Munmap(memory)
	}
	return nil
}
