package collect

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
)

// sshGrace is how long a host gets to clean up, once its input has been closed, before ssh is killed.
const sshGrace = 4 * time.Second

// carryScript unpacks the program from standard input, runs it, and removes it. It is on one
// line, with no single quote or backslash, so that any login shell hands it to sh as it is.
const carryScript = `m=$(uname -sm); [ "$m" = "Linux %s" ] || { echo "this build does not run on $m; install one there, and give --program" >&2; exit 1; }; ` +
	`d=$(mktemp -d "${TMPDIR:-` + CaptureFolder + `}/roce-pcap.XXXXXX") || exit; end() { rm -rf "$d"; }; trap end EXIT; trap exit HUP INT PIPE TERM; ` +
	`head -c %d | gzip -d >"$d/roce-pcap" && chmod 700 "$d/roce-pcap" && %s"$d/roce-pcap" collect --node-role ` + RoleSSH

// session is the ssh connection to one host.
type session struct {
	SSH
	host    Host
	cmd     *exec.Cmd
	ctx     context.Context
	stop    context.CancelCauseFunc
	silence *time.Timer
	input   io.WriteCloser
	orders  *gob.Encoder
	answers *gob.Decoder
	// complaint is the last line of ssh's standard error, and hint what to add to the host's own failures.
	complaint, hint string

	failure    string
	busy, idle []string // files with frames, and without
	absent     []fleet.Origin
}

// remoteCommand holds nothing that the user gave but Program, which is quoted.
func (s SSH) remoteCommand(carried int) string {
	sudo := ""
	if s.Sudo {
		sudo = "sudo -n -- "
	}
	if s.Program != "" {
		return sudo + human.ShellWord(s.Program) + " collect --node-role " + RoleSSH
	}
	machine := cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH], runtime.GOARCH)
	return "exec sh -c '" + fmt.Sprintf(carryScript, machine, carried, sudo) + "'"
}

// call returns once the host is ready to start, or has failed.
func (s SSH) call(ctx context.Context, host Host, self []byte, plan recorder.Plan) *session {
	c := &session{SSH: s, host: host}
	c.ctx, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { c.stop(errInterrupted) })
	c.silence = time.AfterFunc(s.Timeout, func() { c.stop(fmt.Errorf("it hung, or needs longer than --timeout %v", s.Timeout)) })
	// ssh takes the first value that it gets of an option, so the user's come first.
	c.cmd = exec.CommandContext(c.ctx, "ssh", slices.Concat(s.Options, []string{
		"-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=15", "-o", "ClearAllForwardings=yes", "--", host.Login, s.remoteCommand(len(self)),
	})...)
	c.cmd.Stderr = &lineWriter{take: func(line string) { c.complaint = cmp.Or(strings.TrimSpace(line), c.complaint) }}
	c.cmd.Cancel, c.cmd.WaitDelay = func() error { return c.input.Close() }, sshGrace
	if err := c.prepare(self, plan); err != nil {
		c.end(err)
	}
	c.silence.Stop() // while the others get ready
	return c
}

func (c *session) prepare(self []byte, plan recorder.Plan) (err error) {
	if c.input, err = c.cmd.StdinPipe(); err != nil {
		return err
	}
	pipe, err := c.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := c.cmd.Start(); err != nil {
		return err
	}
	context.AfterFunc(c.ctx, func() { // a ProxyCommand may hold the pipe open after ssh has gone
		time.AfterFunc(sshGrace, func() { _ = pipe.Close() })
	})
	go func() { _, _ = c.input.Write(self) }() // beside the reading, for a login that is talkative; a failure shows there
	output := bufio.NewReader(pipe)
	for line := []byte(nil); string(line) != sshMark+"\n"; {
		if line, err = output.ReadSlice('\n'); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	c.orders, c.answers = gob.NewEncoder(c.input), gob.NewDecoder(output)
	hello, err := c.next()
	if err != nil {
		return err
	}
	if !hello.IsRoot && self != nil {
		c.hint = " (a copy ran there as an ordinary user; for rights, add --sudo, or give an installed --program)"
	}
	o := order{Devices: plan.Devices, Duration: plan.Duration, Count: plan.Job.Count, Live: plan.Job.Live, Timeout: c.Timeout}
	if c.host.Devices != nil {
		o.Devices = c.host.Devices
	}
	if hello.LacksSniffer && runtime.GOOS == "linux" {
		o.Sniffer = ownSniffer()
	}
	if err := c.orders.Encode(o); err != nil {
		return err
	}
	_, err = c.next()
	return err
}

// plainError is a failure that says its own cause, where a broken connection leaves that to ssh.
type plainError struct{ error }

func (c *session) next() (answer, error) {
	for {
		var a answer
		switch err := c.answers.Decode(&a); {
		case err != nil:
			return a, err
		case a.Done && a.Failure != "":
			return a, plainError{errors.New(a.Failure + c.hint)}
		case a.Warning == "":
			return a, nil
		}
		c.Tell("%s: %s", c.host.Name, a.Warning)
	}
}

// fetch has the host capture, and stores what it sends.
func (c *session) fetch(plan recorder.Plan, dir string) {
	if c.failure != "" {
		return
	}
	wait := time.Until(plan.StartAt)
	c.silence.Reset(max(wait, 0) + plan.Duration + c.Timeout)
	err := c.orders.Encode(wait)
	for done := false; err == nil && !done; {
		done, err = c.receive(dir)
	}
	c.end(err)
}

// receive stores one device's capture, which gets its name only once it is whole.
func (c *session) receive(dir string) (done bool, err error) {
	file, err := os.CreateTemp(dir, ".arriving-")
	if err != nil {
		return false, plainError{err}
	}
	defer os.Remove(file.Name())
	defer file.Close()
	a, size := answer{}, 0
	for a.Device == "" {
		if a, err = c.next(); err != nil || a.Done {
			return true, err
		}
		c.silence.Reset(c.Timeout)
		if _, err := file.Write(a.Data); err != nil {
			return false, plainError{err}
		}
		size += len(a.Data)
	}
	if a.Failure != "" {
		c.absent = append(c.absent, fleet.Origin{Host: c.host.Name, Device: a.Device, Failure: a.Failure + c.hint})
	}
	if size == 0 {
		return false, nil
	}
	// No host's name has a +, so no two pairs come to one file.
	path := filepath.Join(dir, fleet.FileName(c.host.Name)+"+"+fleet.FileName(a.Device)+".pcapng")
	if err := errors.Join(file.Close(), os.Rename(file.Name(), path)); err != nil {
		return false, plainError{err}
	}
	if a.Frames > 0 {
		c.busy = append(c.busy, path)
	} else {
		c.idle = append(c.idle, path)
	}
	return false, nil
}

// end closes the connection, waits for the host to clean up, and notes why it failed, if err says that it did.
func (c *session) end(err error) {
	stopped := context.Cause(c.ctx)
	c.silence.Stop()
	c.stop(nil)
	_ = c.cmd.Wait() // its standard error says more than its status
	switch _, plain := errors.AsType[plainError](err); {
	case err == nil:
		return
	case plain || c.cmd.Process == nil:
		c.failure = err.Error()
	case stopped != nil:
		c.failure = stopped.Error()
	default:
		c.failure = cmp.Or(c.complaint, "the connection ended early")
	}
	c.absent = append(c.absent, fleet.Origin{Host: c.host.Name, Failure: c.failure})
}
