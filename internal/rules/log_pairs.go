package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/logs"
)

const (
	// maxLogGroups is how many pairs or hosts get a finding each. More than that are one failed job, and one finding.
	maxLogGroups = 3
	// firstWave is how long after a job's first error others can have the same cause. A QP whose peer
	// exits because of that error fails later, once its own retries have run out: over 3 s under NCCL.
	firstWave = 2 * time.Second
)

// isFault reports whether an event is a failure in its own right.
func isFault(e *logs.Event) bool {
	return slices.Contains([]logs.Kind{logs.Completion, logs.Connect, logs.Module, logs.Health, logs.Verbs}, e.Kind)
}

// eventsWhere returns the events that fit, the earliest first if all have a time.
func eventsWhere(d *logs.Digest, fits func(*logs.Event) bool) []*logs.Event {
	if d == nil {
		return nil
	}
	events := where(d.Events, fits)
	if areTimed(events) {
		slices.SortStableFunc(events, func(a, b *logs.Event) int { return a.Time.Compare(b.Time) })
	}
	return events
}

func ofKind(kind logs.Kind) func(*logs.Event) bool {
	return func(e *logs.Event) bool { return e.Kind == kind }
}

func areTimed(events []*logs.Event) bool {
	return !slices.ContainsFunc(events, func(e *logs.Event) bool { return e.Time.IsZero() })
}

func blaming(blame logs.Blame) func(*logs.Event) bool {
	return func(e *logs.Event) bool { return e.Kind == logs.Completion && e.Status.Blame() == blame }
}

func linesOf(events []*logs.Event) uint64 {
	return sumOver(events, func(e *logs.Event) uint64 { return e.Count })
}

// pairCheck finds, in the logs, one kind of failure between two hosts.
type pairCheck struct {
	id       string
	severity finding.Severity
	headline string
	fits     func(*logs.Event) bool
	// says completes a sentence whose subject is the host that logged the event.
	says func(e *logs.Event, peer string) string
	// advise returns what the event means, and what to check if the rule's own advice does not serve.
	advise func(*logs.Event) (details []string, next string)
	// blamesPeer says that the status alone proves the peer at fault.
	blamesPeer bool
}

func (c pairCheck) check(facts *Facts) []finding.Finding {
	events := eventsWhere(facts.Logs, c.fits)
	if len(events) == 0 {
		return nil
	}
	d := facts.directory()
	// A library and its driver may both report one failure, and only one of them name the peer.
	namesPeer := map[string]bool{}
	for _, e := range events {
		namesPeer[d.reporter(e).id()] = namesPeer[d.reporter(e).id()] || d.peer(e).id() != ""
	}
	events = slices.DeleteFunc(events, func(e *logs.Event) bool { return d.peer(e).id() == "" && namesPeer[d.reporter(e).id()] })
	pairs := groupBy(events, func(e *logs.Event) [2]string {
		a, b := d.reporter(e).id(), d.peer(e).id()
		return [2]string{min(a, b), max(a, b)}
	})
	if f := c.commonHost(facts, events); f != nil {
		return []finding.Finding{*f}
	}
	if len(pairs) > maxLogGroups {
		f := c.finding(facts, events)
		f.Summary = fmt.Sprintf("%s logged the same failure, and no one host can be shown to be in all of it. First: %s",
			human.Count(len(groupBy(events, func(e *logs.Event) string { return d.reporter(e).id() })), "host"), f.Summary)
		f.Hosts, f.Also, f.Culprit, f.Alone = nil, nil, "", true
		return []finding.Finding{f}
	}
	return each(pairs, func(pair []*logs.Event) finding.Finding { return c.finding(facts, pair) })
}

// finding tells of the first of the events, and cites the rest.
func (c pairCheck) finding(facts *Facts, events []*logs.Event) finding.Finding {
	d, e := facts.directory(), events[0]
	reporter, peer := d.reporter(e), d.peer(e)
	f := logFinding(facts, c.id, c.severity, events, reporter, peer)
	f.Headline, f.Summary = c.headline, reporter.subject()+" "+c.says(e, peer.String())+onQP(e)+"."
	details, next := c.advise(e)
	f.Details, f.Next = append(details, f.Details...), next
	if c.blamesPeer {
		f.Culprit = peer.host()
	}
	showQP(facts, events, &f)
	return f
}

func onQP(e *logs.Event) string {
	switch {
	case e.QP.Known && e.Device != "":
		return fmt.Sprintf(", on QP %#x (%[1]d) of %s", e.QP.Value, e.Device)
	case e.QP.Known:
		return fmt.Sprintf(", on QP %#x (%[1]d)", e.QP.Value)
	case e.Device != "":
		return ", on " + e.Device
	}
	return ""
}

// logFinding starts a finding with its hosts and lines, and sets the flushes that followed apart.
func logFinding(facts *Facts, id string, severity finding.Severity, events []*logs.Event, ends ...endpoint) finding.Finding {
	d := facts.directory()
	f := finding.Finding{ID: id, Severity: severity, Source: finding.Log, Count: linesOf(events)}
	for _, end := range ends {
		if end.host() != "" {
			f.Hosts, f.Also = append(f.Hosts, end.host()), append(f.Also, d.otherNames(end)...)
		}
	}
	f.Alone = len(f.Hosts) > 0 && !facts.mayKnow(slices.Concat(f.Hosts, f.Also))
	reporters := map[string]bool{}
	for _, e := range events {
		if id := d.reporter(e).id(); len(f.Evidence.Lines) < maxNamed && (!reporters[id] || len(events) <= maxNamed) {
			f.Evidence.Lines = append(f.Evidence.Lines, finding.Line{File: e.File, Number: e.Line, Text: e.Quote})
		}
		reporters[d.reporter(e).id()] = true
	}
	after := eventsWhere(facts.Logs, func(e *logs.Event) bool { return e.Kind == logs.Consequence && reporters[d.reporter(e).id()] })
	if len(after) > 0 && events[0].Kind != logs.Slot {
		f.Details = append(f.Details, fmt.Sprintf("Set apart as its aftermath: %s of flushed work (status 5) or closed connections, from line %d of %s on.",
			human.Count(linesOf(after), "line"), after[0].Line, after[0].File))
	}
	if events[0].InfiniBand {
		f.Details = append(f.Details, "That port is InfiniBand, not RoCE: look at the subnet manager and at ibdiagnet.")
	}
	return f
}

// mayKnow reports whether a capture or a dump may be of one of the hosts, so that its findings may be the same.
func (f *Facts) mayKnow(hosts []string) bool {
	if len(f.Captures) > 0 || f.Fleet != nil {
		return true // they name hosts by address, and the merge compares those
	}
	return slices.ContainsFunc(f.Parties, func(p *counters.Party) bool { return p.Point == "" || p.Switch || slices.Contains(hosts, p.Point) })
}
