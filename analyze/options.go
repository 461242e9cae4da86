package analyze

import (
	"net/netip"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/decode"
)

// Defaults for the [Options] left at zero.
const (
	// DefaultPauseGrace allows for the frames already on their way when a pause arrives.
	DefaultPauseGrace = 10 * time.Microsecond
	// DefaultRows keeps a JSON report to a few megabytes.
	DefaultRows = 1000
	// DefaultMaxConnections keeps the connection table under a gigabyte.
	DefaultMaxConnections = 1 << 20
)

// Options steer an analysis. The zero value analyses everything.
type Options struct {
	// Port is a UDP port that the decoder takes as RoCEv2 beside 4791.
	Port uint16
	// LinkSpeed, in bits per second, turns pause quanta into time.
	LinkSpeed  uint64
	PauseGrace time.Duration
	// Rows bounds the connections and the events in a [Result].
	Rows int
	// MaxConnections bounds the connections followed at one time.
	MaxConnections int

	// Hosts keeps the RoCE frames to or from one of these networks.
	Hosts []netip.Prefix
	// QPs keeps the connections with one of these queue pairs at either end.
	QPs []uint32
	// From and To keep the frames in [From, To).
	From, To Moment

	// Observe, if set, is shown every frame that [Run] reads, some at a time, in order and before
	// their analysis. It must neither change nor keep them. If it fails, so does Run.
	Observe func([]decode.Packet) error
}

// Moment is a time of day, or else an offset from the first frame. The zero value sets no bound.
type Moment struct {
	At     time.Time
	Offset time.Duration
}

// Mark says what a frame meant to the analysis. Several bits may be set.
type Mark uint16

// The marks. Whether a packet that fills a gap is late or resent is settled
// by the packet after it, so its mark is the likelier of the two.
const (
	MarkAfterGap Mark = 1 << iota
	MarkResend
	MarkLate
	MarkCopy       // a mirror duplicate, left out of the analysis
	MarkTrimmed    // a switch cut its payload off
	MarkUnselected // left out by the Options
	// MarkNotable is on every frame that may change a finding: the above but for
	// copies and unselected frames, and NAKs, CE, CNPs, pauses, CM and wrong ICRCs.
	MarkNotable
)

// String names the marks, apart by commas, leaving out MarkNotable.
func (m Mark) String() string {
	var names []string
	for i, name := range []string{"after a gap", "resend", "late", "mirror copy", "trimmed", "not selected"} {
		if m&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
