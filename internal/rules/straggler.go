package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Straggler is the ID of this finding.
const Straggler = "straggler"

// A straggler is late at least fewestLate times. It is a warning if that costs noticeableShare of the job's time.
const fewestLate, noticeableShare = 2, 0.02

// One wait is enough if it lasts longWait, and takes longShare of the time.
const longWait, longShare = int64(100 * time.Millisecond), 0.5

func stragglerRule() Rule {
	return Rule{
		ID:    Straggler,
		Title: "One host keeps the others of a collective waiting",
		Meaning: `An all-reduce goes at the pace of its last host. This one holds a grant from its receiver, lacks no input, and still sends nothing.
			The others wait too, but for a grant or for their input. NVLink and the GPU are invisible here, so this names a host, not a cause.`,
		Test: `NCCL's grants are recognised from headers. A host's own waits are those of 300 us or more in which it held a grant, had no grant of its own unanswered,
			and was not paused or resending. It has two or more, or one of 100 ms that takes half the time; and in sum five times those of the median other host, and twice those of three in four.
			It is only a note if they take under 2% of the time. Each host is timed on one clock, so captures need no common one.`,
		Next:   `Look at that host, not at the network: GPU clocks and throttling, ECC errors, the data loader, CPU affinity, and other jobs on it.`,
		Live:   true,
		Checks: []Check{capturedStragglers, fromFleet(reportedStragglers)},
	}
}

func capturedStragglers(facts *Facts) []finding.Finding {
	return from(finding.Packets, stragglers(collectiveAt(facts.Captures), facts.pointEvidence))
}

func reportedStragglers(r *fleet.Result) []finding.Finding {
	return stragglers(analyze.MergeCollectives(r.Collectives), func(m *analyze.Member, f *finding.Finding) {
		f.Evidence.Reports = []string{m.Source}
	})
}

// Collective joins what the capture points show of one, or else what the stored reports do. It is nil if they show none.
func (f *Facts) Collective() *analyze.Collective {
	c := collectiveAt(f.Captures)
	if c == nil && f.Fleet != nil {
		return analyze.MergeCollectives(f.Fleet.Collectives)
	}
	return c
}

func collectiveAt(points []Point) *analyze.Collective {
	parts := map[string]*analyze.Collective{}
	for _, p := range points {
		if !p.Capture.Excerpt {
			parts[p.Name] = p.Collective
		}
	}
	return analyze.MergeCollectives(parts)
}

// pointEvidence adds the frames of a host's longest wait, at the point that timed it.
func (f *Facts) pointEvidence(m *analyze.Member, found *finding.Finding) {
	for _, j := range f.points {
		if j.name == m.Source {
			found.Point = j.name
			found.Evidence = j.evidence(nil, PairFilter(analyze.Route{Src: m.Host, Dst: m.Receiver}),
				noted{m.Since, "from here it may send"}, noted{m.Until, "it sends"})
		}
	}
}

// Stragglers returns the hosts whose own waits stand out from the others'. c may be nil.
func Stragglers(c *analyze.Collective) (late []*analyze.Member) {
	if c == nil || len(c.Hosts) < 2 {
		return nil
	}
	shares := each(c.Hosts, func(m analyze.Member) float64 { return ownShare(&m) })
	slices.Sort(shares)
	// A host that passes lies above both marks, so they are those of the others.
	median, high := shares[(len(shares)-2)/2], shares[(len(shares)-2)*3/4]
	for i := range c.Hosts {
		if m := &c.Hosts[i]; (m.LateWaits >= fewestLate || m.Own >= longWait && ownShare(m) >= longShare) && ownShare(m) >= manyTimes*median && ownShare(m) >= 2*high {
			late = append(late, m)
		}
	}
	return late
}

func ownShare(m *analyze.Member) float64 { return float64(m.Own) / float64(max(m.Span, 1)) }

// stragglers words each as a finding, and leaves its evidence to prove.
func stragglers(c *analyze.Collective, prove func(*analyze.Member, *finding.Finding)) (found []finding.Finding) {
	late := Stragglers(c)
	for _, m := range late {
		when := fmt.Sprintf("in %s of %s", human.Number(m.LateSteps), human.Count(m.StepCount, "step"))
		if m.LateWaits > m.LateSteps {
			when = fmt.Sprintf("before %s, %s", human.Count(m.LateWaits, "message"), when)
		}
		f := finding.Finding{
			ID: Straggler, Severity: severityIf(ownShare(m) >= noticeableShare, finding.Warning, finding.Info),
			Hosts: []string{m.Host.String()}, Culprit: m.Host.String(), Count: uint64(m.LateWaits),
			Summary: fmt.Sprintf("%s keeps the others of %s waiting: it is %s late %s, which is %s of the time.",
				m.Host, collectiveName(c), human.Duration(m.TypicalWait), when, human.Percent(m.Own, max(m.Span, m.Own))),
			Details: []string{fmt.Sprintf("In that time it held a grant from %s and sent nothing, and no pause or loss held it.", m.Receiver)},
		}
		if m.Unfinished > 0 {
			f.Summary = fmt.Sprintf("%s keeps the others of %s waiting: when the capture ends it has sent nothing for %s.", m.Host, collectiveName(c), human.Duration(m.Unfinished))
		}
		if victims := victimsOf(c, late); len(victims) > 0 {
			f.Details = append(f.Details, "Waiting for their input, and so not to blame: "+human.List(victims, maxNamed)+".")
		}
		if !m.Whole {
			f.Details = append(f.Details, "Its inputs may not all be in view, so only the start of each step was judged. A capture on that host would settle it.")
		}
		prove(m, &f)
		found = append(found, f)
	}
	return found
}

func collectiveName(c *analyze.Collective) string {
	switch c.Shape {
	case "ring":
		return "a ring of " + human.Count(len(c.Order), "host")
	case "tree":
		return "a tree"
	}
	return "a collective"
}

func victimsOf(c *analyze.Collective, late []*analyze.Member) (names []string) {
	for i := range c.Hosts {
		if m := &c.Hosts[i]; m.Whole && m.Input > m.Own && !slices.Contains(late, m) {
			names = append(names, m.Host.String())
		}
	}
	return names
}
