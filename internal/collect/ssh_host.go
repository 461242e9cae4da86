package collect

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/roce-pcap/roce-pcap/capture/live"
)

// Over ssh, the host writes sshMark on a line, past any chatter of its login shell. Then both ends speak gob:
//
//	host  answer{LacksSniffer, IsRoot}
//	here  order
//	host  answer{}, once it is ready
//	here  the time to wait; a span and no instant, since the clocks need not agree
//	host  answer{Warning} at any time; for each device, answer{Data}... and answer{Device}; answer{Done}
//
// When the host's input ends, it stops and removes all that it made.
const (
	sshMark  = "roce-pcap/ssh/1"
	sshChunk = 256 << 10
)

// order is the capture to make. Nothing of it passes through a shell.
type order struct {
	Devices  []string
	Duration time.Duration
	Count    uint64
	Live     live.Options
	Sniffer  []byte
	// Timeout is how long the host may wait to send, before it takes the connection for dead.
	Timeout time.Duration
}

type answer struct {
	LacksSniffer, IsRoot bool
	Warning              string
	Data                 []byte
	// Device ends that device's data. Failure comes with it, or with Done for the whole host.
	Device  string
	Frames  uint64
	Failure string
	Done    bool
}

// serveSSH does one host's part.
func (w Work) serveSSH(ctx context.Context, in io.Reader, out io.Writer) error {
	var (
		orders, answers = gob.NewDecoder(in), gob.NewEncoder(out)
		sending         sync.Mutex
		o               order
		wait            time.Duration
	)
	send := func(a answer) error {
		sending.Lock()
		defer sending.Unlock()
		return answers.Encode(a)
	}
	fmt.Fprintf(out, "\n%s\n", sshMark)
	if err := cmp.Or(send(answer{LacksSniffer: lacksSniffer(), IsRoot: os.Geteuid() == 0}), orders.Decode(&o)); err != nil {
		return err
	}
	w.Plan.Devices, w.Plan.Duration, w.Plan.Job.Count, w.Plan.Job.Live = o.Devices, o.Duration, o.Count, o.Live
	dir, err := w.unpackSniffer(o.Sniffer)
	defer os.RemoveAll(dir)
	if err != nil {
		return send(answer{Done: true, Failure: err.Error()})
	}
	w.Plan.Job.Path = filepath.Join(dir, "{device}.pcapng")
	w.Console.Warn = func(format string, args ...any) {
		_ = send(answer{Warning: fmt.Sprintf(format, args...)}) // the data meets the same error
	}

	// A network that dies ends no input and fails no write, so the work goes on apart, under a deadline.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := time.AfterFunc(2*o.Timeout, cancel)
	done := make(chan error, 1)
	go func() {
		if err := cmp.Or(send(answer{}), orders.Decode(&wait)); err != nil {
			done <- err
			return
		}
		w.Plan.StartAt = time.Now().Add(wait)
		deadline.Reset(max(wait, 0) + o.Duration + o.Timeout)
		go func() { _, _ = io.Copy(io.Discard, in); cancel() }()
		done <- w.captureAndSend(ctx, func(a answer) error {
			deadline.Reset(o.Timeout)
			return send(a)
		})
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select { // for the capture to release its devices
	case <-done:
	case <-time.After(sshGrace / 2):
	}
	return errors.New("it was stopped")
}

func (w Work) captureAndSend(ctx context.Context, send func(answer) error) error {
	origins, frames, err := w.record(ctx, "")
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return send(answer{Done: true, Failure: err.Error()})
	}
	for i, origin := range origins {
		for _, path := range origin.Captures { // one at most, as they are not rotated
			if err := sendFile(path, send); err != nil {
				return err
			}
		}
		if err := send(answer{Device: origin.Device, Frames: frames[i], Failure: origin.Failure}); err != nil {
			return err
		}
	}
	return send(answer{Done: true})
}

func sendFile(path string, send func(answer) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for chunk := make([]byte, sshChunk); ; {
		n, err := file.Read(chunk)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err = cmp.Or(err, send(answer{Data: chunk[:n]})); err != nil {
			return err
		}
	}
}
