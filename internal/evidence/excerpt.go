package evidence

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// patience is how many frames are analysed in search of the margins that show a
// fault again. It takes a few seconds; after that the first sound ones will do,
// and at four times as many the remaining findings are left out.
const patience = 1_000_000

// Excerpt holds the frames that go into the evidence files, one file for each point.
type Excerpt struct {
	*exhibits
	frames [][]*frame
	shown  []subject
	// LeftOut has the ID of each finding that cites frames and has none here.
	LeftOut []string
}

// Cut reads the captures again, and chooses the frames around each finding.
//
// Any cut can mislead: begin between a NAK and its resends, and they look like
// a timeout; end before the late packet, and reordering looks like loss. So
// nothing is assumed. Each finding's margins grow until an analysis of the
// whole excerpt shows that fault again, and no fault that the inputs lack.
func Cut(ctx context.Context, r *report.Report, open report.Opener) (*Excerpt, error) {
	e, err := gather(ctx, r, open)
	if err != nil {
		return nil, err
	}
	s := search{exhibits: e, truth: e.truth(), chosen: selection{}}
	if len(e.points) > 1 {
		s.twins = e.twins()
	}
	x := &Excerpt{exhibits: e}
	for i, f := range e.report.Findings {
		var added bool
		if at := slices.IndexFunc(e.subjects, func(s subject) bool { return s.finding == i }); at >= 0 {
			if added, err = s.add(ctx, e.subjects[at]); err != nil {
				return nil, err
			} else if added {
				x.shown = append(x.shown, e.subjects[at])
			}
		}
		if !added && len(f.Evidence.Frames) > 0 {
			x.LeftOut = append(x.LeftOut, f.ID)
		}
	}
	x.frames = s.chosen.byPoint(len(e.points))
	return x, nil
}

// Frames returns how many frames the excerpt has from a point.
func (x *Excerpt) Frames(point int) int { return len(x.frames[point]) }

// search builds an excerpt one finding at a time. It is sound after each.
type search struct {
	*exhibits
	truth  *truth
	twins  twins // nil with one point
	chosen selection
	goals  []finding.Finding // what an analysis of the chosen frames finds again
	spent  int
}

// candidates lists the margins to try, narrowest first. The last ones keep the
// key frames with little else, for a fault whose surroundings mislead.
func candidates() []margins {
	var list []margins
	for before := 8; before <= reach; before *= 2 {
		for after := 8; after <= reach; after *= 2 {
			list = append(list, margins{before - 1, after - 1})
		}
	}
	slices.SortStableFunc(list, func(a, b margins) int { return cmp.Compare(a.before+a.after, b.before+b.after) })
	return append(list, margins{7, 0}, margins{0, 7}, margins{})
}

// trials yields the frames to try for some keys. If they lie in several places,
// it goes on to try the first place alone, since another may be beyond cutting.
func (s *search) trials(keys []key) iter.Seq[selection] {
	first := s.places[keys[0].Spot]
	near := slices.DeleteFunc(slices.Clone(keys), func(k key) bool {
		at := s.places[k.Spot]
		return at.conversation != first.conversation || at.point == first.point && max(at.index-first.index, first.index-at.index) > bridge
	})
	return func(yield func(selection) bool) {
		for _, keys := range slices.CompactFunc([][]key{keys, near}, slices.Equal) {
			for _, m := range candidates() {
				if !yield(s.around(keys, m)) {
					return
				}
			}
		}
	}
}

// grade ranks a trial excerpt.
type grade int

const (
	misleading grade = iota
	harmless         // sound, though it does not show the fault again
	telling          // it does, but leaves some gap or resend unexplained
	whole
)

// add takes in a finding's frames, and reports whether it found a sound way to.
func (s *search) add(ctx context.Context, sub subject) (bool, error) {
	goal, enough := s.report.Findings[sub.finding], whole
	if !s.truth.canShow(goal) {
		enough = harmless
	}
	best, bestGrade := s.chosen, misleading
	for trial := range s.trials(sub.keys) {
		if bestGrade >= enough || bestGrade >= harmless && s.spent > patience || s.spent > 4*patience {
			break
		}
		maps.Copy(trial, s.chosen)
		if s.twins != nil && !s.twins.complete(trial) {
			continue
		}
		s.spent += len(trial)
		read, err := s.truth.judge(ctx, trial.byPoint(len(s.points)))
		if err != nil {
			return false, err
		}
		if g := s.grade(read, goal); g > bestGrade {
			best, bestGrade = trial, g
		}
	}
	if s.chosen = best; bestGrade >= telling {
		s.goals = append(s.goals, goal)
	}
	return bestGrade > misleading, nil
}

func (s *search) grade(read reading, goal finding.Finding) grade {
	switch {
	case !read.sound, slices.ContainsFunc(s.goals, func(g finding.Finding) bool { return !shows(read.findings, g) }):
		return misleading
	case !shows(read.findings, goal):
		return harmless
	case read.open:
		return telling
	}
	return whole
}
