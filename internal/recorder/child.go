package recorder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// childLinger keeps the capture open for the frames that trail a command: last ACKs and disconnects.
	childLinger = 100 * time.Millisecond
	// childGrace is how long a command gets to end after a signal.
	childGrace = time.Second
)

// child is the command that a capture runs around. A nil child does nothing.
type child struct {
	*exec.Cmd
	ended context.Context // is done once the command is
}

// findChild refuses a command that cannot run before anything is captured.
func findChild(argv []string, stdoutTaken bool) (*child, error) {
	if argv == nil {
		return nil, nil
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", argv[0], errors.Unwrap(err))
	}
	c := &child{Cmd: exec.Command(argv[0], argv[1:]...)}
	c.Stdin, c.Stdout, c.Stderr = os.Stdin, os.Stdout, os.Stderr
	if stdoutTaken {
		c.Stdout = os.Stderr
	}
	return c, nil
}

// start runs the command, and stops the capture when it has ended.
func (c *child) start(stop context.CancelCauseFunc) error {
	if c == nil {
		return nil
	}
	if err := c.Start(); err != nil {
		err = fmt.Errorf("cannot run %s: %w", c.Args[0], err)
		stop(err)
		return err
	}
	ended, end := context.WithCancel(context.Background())
	c.ended = ended
	go func() {
		_ = c.Wait() // finish reports how it ended
		end()
		time.Sleep(childLinger)
		stop(errors.New(c.Args[0] + " ended"))
	}()
	return nil
}

// finish sees the command out, once the files are complete. It is the user's
// workload, so only a signal to us, never a limit or a full disk, cuts it short.
func (c *child) finish(ctx context.Context, status *statusLine) {
	if c == nil || c.Process == nil {
		return
	}
	if c.ended.Err() == nil && ctx.Err() == nil {
		status.say("the capture is complete; waiting for %s to end", c.Args[0])
	}
	select {
	case <-c.ended.Done():
	case <-ctx.Done():
		// A terminal's Ctrl-C has reached it too, and a second signal might cut its clean-up short.
		if !c.endsWithin(childGrace) {
			_ = c.Process.Signal(syscall.SIGTERM)
		}
		if !c.endsWithin(childGrace) {
			status.Warn("%s (process %d) is still running after SIGTERM", c.Args[0], c.Process.Pid)
		}
		return
	}
	if !c.ProcessState.Success() && ctx.Err() == nil {
		status.Warn("%s failed (%v); the capture was kept", c.Args[0], c.ProcessState)
	}
}

func (c *child) endsWithin(limit time.Duration) bool {
	select {
	case <-c.ended.Done():
	case <-time.After(limit):
	}
	return c.ended.Err() != nil
}
