package finding

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// The most findings of one ID and severity from one point. One more stands for all the rest.
const (
	maxAlarms = 100
	maxNotes  = 5
)

// Merge makes one finding of each fault, however many points and sources show it, and puts the worst first.
// A cause comes before what it explains; otherwise the order given is kept.
func Merge(found []Finding, explains func(cause, symptom string) bool) []Finding {
	merged := joinSources(bestPoints(capped(found)))
	return ordered(merged, explains)
}

// capped folds the findings past the limit of their kind into one.
func capped(found []Finding) []Finding {
	type kind struct {
		id, point string
		severity  Severity
		source    Source
	}
	groups := map[kind][]int{}
	for i, f := range found {
		key := kind{f.ID, f.Point, f.Severity, f.Source}
		groups[key] = append(groups[key], i)
	}
	kept := []Finding{}
	for i, f := range found {
		group, limit := groups[kind{f.ID, f.Point, f.Severity, f.Source}], maxAlarms
		if f.Severity == Info {
			limit = maxNotes
		}
		switch {
		case len(group) <= limit+1 || i < group[limit]:
			kept = append(kept, f)
		case i == group[limit]:
			f.Details, f.Hosts, f.Culprit, f.Alone = []string{"For example: " + f.Summary}, nil, "", true
			f.Summary = fmt.Sprintf("The same holds for %s; --host selects one.", human.Count(len(group)-limit, "more case"))
			for _, other := range group[limit+1:] {
				f.Count += found[other].Count
			}
			kept = append(kept, f)
		}
	}
	return kept
}

// bestPoints keeps one account of a fault that several capture points show.
func bestPoints(found []Finding) []Finding {
	kept, at := found[:0], map[string]int{}
	for _, f := range found {
		if f.Alone || f.Source != Packets && f.Source != ICMP || f.Point == "" {
			kept = append(kept, f)
			continue
		}
		key := f.ID + " " + string(f.Source) + " " + strings.Join(f.Hosts, " ")
		switch i, known := at[key]; {
		case !known || kept[i].Point == f.Point:
			at[key], kept = len(kept), append(kept, f)
		case cmp.Or(f.Vantage-kept[i].Vantage, f.Severity.Rank()-kept[i].Severity.Rank(), cmp.Compare(f.Count, kept[i].Count)) > 0:
			kept[i] = f
		}
	}
	return kept
}

// joinSources adds each finding to the one from a more telling source that shows the same fault.
func joinSources(found []Finding) []Finding {
	order, joined := []Source{Packets, ICMP, Counters, DropLog, Log, Settings, Reports}, make([]bool, len(found))
	for level, source := range order {
		for i, f := range found {
			if f.Source != source || f.Alone {
				continue
			}
			best := -1
			for k, g := range found {
				if !joined[k] && slices.Contains(order[:level], g.Source) && f.fit(&g) > 0 && (best < 0 || f.fit(&g) > f.fit(&found[best])) {
					best = k
				}
			}
			if joined[i] = best >= 0; joined[i] {
				found[best].absorb(f)
			}
		}
	}
	kept := found[:0]
	for i, f := range found {
		if !joined[i] {
			kept = append(kept, f)
		}
	}
	return kept
}

// fit ranks g as another source's account of f, and is 0 if it is none.
func (f *Finding) fit(g *Finding) int {
	kind := 0
	switch {
	case f.ID == g.ID:
		kind = 2
	case g.Severity != Info && slices.Contains(f.MayBe, g.ID):
		kind = 1
	}
	switch shared := f.sharedHosts(g); {
	case kind == 0 || len(g.Hosts) == 0 && g.Alone:
		return 0
	case shared > 0:
		return 10*min(shared, 2) + kind
	case f.hasAddress() && g.hasAddress():
		return 0
	}
	return kind // one of them does not know its addresses
}

func (f *Finding) hasAddress() bool {
	return slices.ContainsFunc(f.Hosts, func(host string) bool {
		_, err := netip.ParseAddr(host)
		return err == nil
	})
}

func (f *Finding) sharedHosts(g *Finding) int { return max(f.hostsIn(g), g.hostsIn(f)) }

func (f *Finding) hostsIn(g *Finding) (n int) {
	for _, host := range f.Hosts {
		if slices.Contains(g.Hosts, host) || slices.Contains(g.Also, host) {
			n++
		}
	}
	return n
}

// absorb takes in another source's account, with its sentence and all its evidence.
func (f *Finding) absorb(other Finding) {
	if other.Severity.Rank() > f.Severity.Rank() {
		f.Severity = other.Severity
	}
	f.Details = append(slices.Clip(f.Details), fmt.Sprintf("By the %s: %s", other.Source, other.Summary))
	f.Evidence.Counters = union(f.Evidence.Counters, other.Evidence.Counters)
	f.Evidence.Lines = union(f.Evidence.Lines, other.Evidence.Lines)
	f.logged = union(f.logged, other.logLines())
	f.Evidence.Reports = union(f.Evidence.Reports, other.Evidence.Reports)
	for _, frame := range other.Evidence.Frames {
		if !slices.ContainsFunc(f.Evidence.Frames, func(own Frame) bool { return own.File == frame.File && own.Number == frame.Number }) {
			f.Evidence.Frames = append(slices.Clip(f.Evidence.Frames), frame)
		}
	}
	if f.Also = union(f.Also, slices.Concat(other.Hosts, other.Also)); f.ID == other.ID && f.Culprit == "" && other.Culprit != "" {
		f.Culprit, f.Next, f.Command = other.Culprit, other.Next, other.Command // who knows the culprit knows where to look
	}
}

func (f *Finding) logLines() []Line {
	if f.Source == Log {
		return f.Evidence.Lines
	}
	return f.logged
}

func union[T comparable](own, more []T) []T {
	own = slices.Clip(own)
	for _, item := range more {
		if !slices.Contains(own, item) {
			own = append(own, item)
		}
	}
	return own
}

// ordered sorts by severity, where a cause ranks just above the worst of its symptoms and cites their lines too.
func ordered(found []Finding, explains func(cause, symptom string) bool) []Finding {
	slices.SortStableFunc(found, func(a, b Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	causes := make([]int, len(found))
	for i := range found {
		f := &found[i]
		causes[i] = slices.IndexFunc(found, func(cause Finding) bool {
			return f.Severity != Info && cause.Severity != Info && explains(cause.ID, f.ID) && cause.covers(f)
		})
		if causes[i] >= 0 {
			cause := &found[causes[i]]
			f.ExplainedBy, cause.Evidence.Lines = cause.ID, union(cause.Evidence.Lines, f.logLines())
		}
	}
	sorted, placed := make([]Finding, 0, len(found)), make([]bool, len(found))
	var place func(int)
	place = func(i int) {
		if i >= 0 && !placed[i] {
			placed[i] = true
			place(causes[i])
			sorted = append(sorted, found[i])
		}
	}
	for i := range found {
		place(i)
	}
	return sorted
}

// covers reports whether f concerns the hosts of a symptom: both ends, where each names a pair.
func (f *Finding) covers(symptom *Finding) bool {
	shared := f.sharedHosts(symptom)
	return shared > 0 && shared >= min(len(f.Hosts), len(symptom.Hosts), 2)
}
