package recorder

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/render"
)

const (
	// Progress is redrawn in place on a terminal, and elsewhere logged now and then.
	redrawPeriod = 250 * time.Millisecond
	logPeriod    = 10 * time.Second
)

// Console is where a capture shows its progress and its account.
type Console struct {
	Out   io.Writer
	Style render.Style
	// Redraws says that a line can be written over.
	Redraws bool
	// Warn writes one message.
	Warn func(format string, args ...any)
}

// statusLine keeps messages from any goroutine and a progress line apart.
type statusLine struct {
	Console
	quiet bool

	mutex sync.Mutex
	drawn bool
	last  string
}

func (s *statusLine) erase() {
	if s.drawn {
		fmt.Fprint(s.Out, "\r\x1b[K")
		s.drawn = false
	}
}

// warnOnce writes a message, unless another device has just given the same one.
func (s *statusLine) warnOnce(message string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if message != s.last {
		s.erase()
		s.last = message
		s.Warn("%s", message)
	}
}

// say writes what --quiet leaves out.
func (s *statusLine) say(format string, args ...any) {
	if !s.quiet {
		s.warnOnce(fmt.Sprintf(format, args...))
	}
}

// showProgress keeps showing line until done is closed.
func (s *statusLine) showProgress(done <-chan struct{}, line func(elapsed time.Duration) string) {
	period, began := logPeriod, time.Now()
	if s.Redraws {
		period = redrawPeriod
	}
	for ticks := time.Tick(period); ; {
		select {
		case <-ticks:
			s.draw(line(time.Since(began)))
		case <-done:
			s.mutex.Lock()
			defer s.mutex.Unlock()
			s.erase()
			return
		}
	}
}

func (s *statusLine) draw(line string) {
	if s.quiet || !s.Redraws {
		s.say("%s", line)
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	fmt.Fprint(s.Out, "\r"+line+"\x1b[K")
	s.drawn = true
}
