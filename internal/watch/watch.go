// Package watch runs the analysis on a live source, in bounded memory, and can
// keep the frames around the first finding of some kind.
package watch

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

const (
	// idleLimit is the silence after which a connection is closed and only its sums are kept.
	// It is well above the longest usual retransmit timeout, 17 s.
	idleLimit = int64(2 * time.Minute)
	// expirePeriod is how often, in the frames' own time, connections are checked for that.
	expirePeriod = idleLimit / 8
	// judgingShare bounds the time spent on judging to a tenth, by stretching the interval.
	judgingShare = 10
)

// Source is a capture that can be told to end.
type Source interface {
	capture.Source
	// Stop makes Next return io.EOF after the frames already taken.
	Stop()
}

// Config steers a watch.
type Config struct {
	Version  string // of the program
	Analysis analyze.Options
	Expect   rules.Expect
	// Interval is the time between updates.
	Interval time.Duration
	// Count ends the watch after that many frames; 0 for no limit.
	Count   uint64
	Trigger *Trigger // nil for none
	// SawRoCE, if set, is called at the first RoCE frame.
	SawRoCE func()
}

// Update is the state of a watch at one moment. Its Result, Report and Findings cover the time since the start.
type Update struct {
	Time    time.Time
	Elapsed time.Duration
	Result  *analyze.Result
	Report  *report.Report
	// Findings stand at present, worst first. Changes lists what is news since the update before.
	Findings []Tracked
	Changes  []Change
	Rates    Rates
	// Fired is the finding that set the trigger off, once one has.
	Fired *finding.Finding
}

// standing returns the report with only the findings that are shown, so that a passing note raises no alert.
func (u *Update) standing() *report.Report {
	r := *u.Report
	r.Findings = make([]finding.Finding, len(u.Findings))
	for i, f := range u.Findings {
		r.Findings[i] = f.Finding
	}
	return &r
}

// Rates are for a second, over the time since the update before.
type Rates struct {
	Frames  float64 `json:"roce_frames"`
	Bits    float64 `json:"bits"`
	Resends float64 `json:"resends"`
	NAKs    float64 `json:"naks"`
	CE      float64 `json:"ce"`
	CNPs    float64 `json:"cnps"`
	Pauses  float64 `json:"pauses"`
}

func ratesBetween(before, after analyze.Totals, elapsed time.Duration) Rates {
	rate := func(of func(analyze.Totals) uint64) float64 {
		if of(after) <= of(before) || elapsed <= 0 { // a later frame can revise a count
			return 0
		}
		return float64(of(after)-of(before)) / elapsed.Seconds()
	}
	return Rates{
		Frames:  rate(func(t analyze.Totals) uint64 { return t.RoCEFrames }),
		Bits:    rate(func(t analyze.Totals) uint64 { return 8 * t.Bytes }),
		Resends: rate(func(t analyze.Totals) uint64 { return t.ResentRequests + t.ResentResponses }),
		NAKs:    rate(func(t analyze.Totals) uint64 { return t.NAKSequence + t.NAKRNR + t.NAKFatal }),
		CE:      rate(func(t analyze.Totals) uint64 { return t.CE }),
		CNPs:    rate(func(t analyze.Totals) uint64 { return t.CNP }),
		Pauses:  rate(func(t analyze.Totals) uint64 { return t.PFCFrames + t.PauseFrames }),
	}
}

type watcher struct {
	Config
	source   Source
	decoder  *decode.Decoder
	analyzer *analyze.Analyzer
	frames   uint64
	expired  int64 // when connections were last checked

	tracker tracker
	began   time.Time
	last    time.Time // of the update before
	totals  analyze.Totals
}

// Run analyses source until it ends, the count is reached, the trigger has its
// frames, or show fails. It returns the last update also with an error.
func Run(source Source, config Config, show func(*Update) error) (*Update, error) {
	w := &watcher{
		Config: config, source: source, began: time.Now(),
		decoder: decode.NewDecoder(decode.Options{Port: config.Analysis.Port}), analyzer: analyze.New(config.Analysis),
	}
	w.last = w.began
	w.analyzer.Prepare(source.Inputs())
	err := w.read(show)
	source.Stop()
	return w.update(true), err
}

func (w *watcher) read(show func(*Update) error) error {
	var due atomic.Bool // cheaper to look at than the clock
	timer := time.AfterFunc(w.Interval, func() { due.Store(true) })
	defer timer.Stop()
	// after follows each frame and each pause. look says that the trigger cannot wait for the next update.
	after := func(look bool) error {
		if look {
			w.Trigger.consider(w.report().Findings, false)
		}
		if due.Load() {
			due.Store(false)
			began := time.Now()
			update := w.update(false)
			timer.Reset(max(w.Interval, judgingShare*time.Since(began)))
			if err := show(update); err != nil {
				return err
			}
		}
		if w.Trigger != nil && w.Trigger.complete || w.Count > 0 && w.frames >= w.Count {
			return pipeline.ErrStop
		}
		return nil
	}
	// The source ends by Stop, so that the frames already taken are read.
	return pipeline.Each(context.Background(), w.source, w.decoder, func(record *capture.Record, p *decode.Packet) error {
		mark := w.add(p)
		return after(w.Trigger != nil && w.Trigger.add(record, mark, w.source))
	}, func() error { return after(w.Trigger != nil && w.Trigger.idle()) })
}

func (w *watcher) add(p *decode.Packet) analyze.Mark {
	w.frames++
	if w.SawRoCE != nil && p.Kind == decode.RoCE {
		w.SawRoCE()
		w.SawRoCE = nil
	}
	if since := p.Time - w.expired; since > expirePeriod || since < -expirePeriod {
		w.expired = p.Time
		w.analyzer.Expire(p.Time - idleLimit)
	}
	return w.analyzer.Add(p)
}

// report judges the time since the start.
func (w *watcher) report() *report.Report {
	r := w.analyzer.Result()
	r.Describe(w.source.Inputs(), w.decoder)
	return report.New("watch", w.Version, rules.OfCapture(r, w.Expect))
}

func (w *watcher) update(final bool) *Update {
	u := &Update{Time: time.Now(), Report: w.report()}
	u.Result = u.Report.Result
	u.Elapsed, u.Rates = u.Time.Sub(w.began), ratesBetween(w.totals, u.Result.Totals, u.Time.Sub(w.last))
	w.last, w.totals = u.Time, u.Result.Totals

	findings := u.Report.Findings
	if !final { // the traffic may be yet to start
		findings = slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return f.ID == rules.NoRoCE })
	}
	u.Findings, u.Changes = w.tracker.follow(findings, u.Time, final)
	if w.Trigger != nil {
		w.Trigger.consider(findings, final)
		u.Fired = w.Trigger.fired
	}
	return u
}
