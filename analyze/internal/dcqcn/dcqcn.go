// Package dcqcn follows congestion control: from a CE mark to the CNP that answers it,
// and from there to the sender's rate.
package dcqcn

import (
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// besideNAK is how close to a sequence NAK a CNP with no mark is put down to ConnectX's slow restart.
const besideNAK = int64(20 * time.Microsecond)

// Tracker holds the timing of all connections.
type Tracker struct{ CEToCNP, CNPInterval stats.Histogram }

// Flow sums up the marks on the data that one host sends to another, and the CNPs that come back.
type Flow struct {
	Marked, MarkedQPs, CNPs, BesideNAK uint64
	FirstMark, FirstCNP                cite.Frame
	CEToCNP, Recovery                  stats.Spread
	// Outcomes counts the episodes, and Episodes lists the first few of each outcome.
	Outcomes [outcomes]uint64
	Episodes []Episode
	Unheeded uint64 // the CNPs of the unchanged episodes
}

// Direction is the state of what is sent to one queue pair, as data and as CNPs.
type Direction struct {
	markAt       int64
	marked       bool // ever
	markPending  bool // no CNP has followed the latest mark
	cnpAt, nakAt int64
	cnps         bool       // cnpAt is valid
	cnpUnmarked  bool       // the latest CNP answered no mark, and no NAK has claimed it
	rate         *rateWatch // nil until a CNP is about its data
}

// Mark takes a CE-marked data packet of the flow.
func (d *Direction) Mark(f *Flow, at cite.Frame) {
	if f.Marked++; f.Marked == 1 {
		f.FirstMark = at
	}
	if !d.marked {
		f.MarkedQPs++
	}
	d.marked, d.markPending, d.markAt = true, true, at.Time
}

// CNP takes a CNP that travels in one direction, about the flow's data in another, which may be nil.
func (t *Tracker) CNP(carrier, data *Direction, f *Flow, at cite.Frame) {
	if carrier.cnps && at.Time >= carrier.cnpAt {
		t.CNPInterval.Add(at.Time - carrier.cnpAt)
	}
	carrier.cnps, carrier.cnpAt, carrier.cnpUnmarked = true, at.Time, true
	if f.CNPs++; f.CNPs == 1 {
		f.FirstCNP = at
	}
	if data == nil {
		return
	}
	if data.markPending && at.Time >= data.markAt {
		t.CEToCNP.Add(at.Time - data.markAt)
		f.CEToCNP.Add(at.Time - data.markAt)
		carrier.cnpUnmarked = false
	}
	data.markPending = false
}

// NAK takes a sequence NAK that travels in this direction.
func (d *Direction) NAK(at int64) { d.nakAt = at }

// ClaimCNP puts the latest CNP down to the latest NAK, whichever came first, and reports whether it did.
func (d *Direction) ClaimCNP() bool {
	if !d.cnpUnmarked || d.nakAt == 0 || max(d.cnpAt-d.nakAt, d.nakAt-d.cnpAt) > besideNAK {
		return false
	}
	d.cnpUnmarked = false
	return true
}

// Disturb notes a loss, which slows a sender for other reasons than its CNPs.
func (d *Direction) Disturb() {
	if d.rate != nil {
		d.rate.disturbed = true
	}
}
