package live

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// verbsPatience bounds each wait for the sniffer, whose firmware commands may never return.
const verbsPatience = 30 * time.Second

// verbsProcess is a running roce-pcap-verbs. It gets none of this process's capabilities.
type verbsProcess struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	// answers has the first reply, and those that say Started and Stopped. It is closed when the process has ended.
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
	p = &verbsProcess{cmd: exec.Command(path, sniffer.Argument), answers: make(chan sniffer.Reply, 3), ended: make(chan struct{})}
	var complaints bytes.Buffer
	p.cmd.ExtraFiles, p.cmd.Stderr = []*os.File{replier, queue}, &complaints
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for us, and we pass the stop on
	if p.requests, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		_ = replies.Close()
		return nil, obstacle("the sniffer does not start ("+err.Error()+")", "it needs glibc, so run it on the host, or in a container that has glibc and libibverbs")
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
	answered := 0
	for decoder := json.NewDecoder(replies); !p.last.Ended; {
		var reply sniffer.Reply
		if decoder.Decode(&reply) != nil {
			break
		}
		if p.last = reply; reply.Setup != nil {
			p.setup.Store(reply.Setup)
		}
		if reply.Fault == nil && (answered == 0 || answered == 1 && reply.Started || answered == 2 && reply.Stopped) {
			answered++
			p.answers <- reply
		}
	}
	if err := p.cmd.Wait(); !p.last.Ended {
		said, _, _ := strings.Cut(strings.TrimSpace(complaints.String()), "\n")
		p.last.Fault = obstacle(strings.TrimSuffix(fmt.Sprintf("the sniffer died (%v): %s", err, said), ": "), "please report it, with what 'roce-pcap devices --test' says")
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
		return sniffer.Reply{}, obstacle(fmt.Sprint("the card has not answered for ", verbsPatience), "see what the driver says in dmesg")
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
		reply.Fault = obstacle(err.Error(), "try again")
	}
	return reply
}
