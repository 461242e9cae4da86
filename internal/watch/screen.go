package watch

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// jsonLine is one line of watch's JSON Lines. Type is "status", "finding",
// "notice", "saved" or "end", and says which of the later fields are there.
type jsonLine struct {
	Schema int    `json:"schema"`
	Type   string `json:"type"`
	Time   int64  `json:"time_ns"`
	Device string `json:"device"`

	Elapsed time.Duration   `json:"elapsed_ns,omitempty"`
	Totals  *analyze.Totals `json:"totals,omitempty"`
	Rates   *Rates          `json:"per_second,omitempty"`

	State State `json:"state,omitempty"`
	*finding.Finding

	Message string `json:"message,omitempty"`
	File    string `json:"file,omitempty"`
	Frames  uint64 `json:"frames,omitempty"`

	Verdict  *report.Verdict   `json:"verdict,omitempty"`
	Findings []finding.Finding `json:"findings,omitzero"`
}

// writeLog writes an update's changes as lines for a log.
func writeLog(w io.Writer, u *Update, style render.Style) error {
	page := render.NewPage(style)
	for _, c := range u.Changes {
		page.Line(inkOf(c.Finding.Severity), "%s %s %s %s: %s", u.Time.Format(time.DateTime), c.State, c.Finding.Severity, c.Finding.ID, c.Finding.Summary)
	}
	return page.Print(w)
}

func inkOf(s finding.Severity) render.Ink {
	return map[finding.Severity]render.Ink{finding.Critical: render.Red, finding.Warning: render.Yellow}[s]
}

// screen is what watch shows on a terminal beside an update.
type screen struct {
	Device  string
	Trigger []string
	Notices []string
	Style   render.Style
	Height  int
}

// Draw returns the screen's lines, at most Height of them. What does not fit is left for the final report.
func (s screen) Draw(u *Update) []string {
	page := render.NewPage(s.Style)
	s.writeHead(page, u)
	lines := func() int { return bytes.Count(page.Bytes(), []byte("\n")) }

	page.Heading("Findings")
	switch {
	case u.Result.Totals.RoCEFrames == 0 && len(u.Findings) == 0:
		page.Line(render.Plain, "  No RoCE traffic yet.")
	case len(u.Findings) == 0:
		page.Line(render.Green, "  None so far.")
	}
	const findingLines = 4 // a long one, and the line that counts the rest
	kinds := kindsOf(u.Findings)
	for i, k := range kinds {
		if i > 0 && lines()+findingLines > s.Height {
			page.Line(render.Plain, "  and %s, listed at the end", human.Count(len(kinds)-i, "more kind"))
			break
		}
		text := fmt.Sprintf("%s, %s: %s", k.ID, ageOf(u.Time.Sub(k.Latest)), k.Summary)
		if k.others > 0 {
			text += fmt.Sprintf(" (And %s like it.)", human.Number(k.others))
		}
		page.Paragraph(inkOf(k.Severity), fmt.Sprintf("  %-9s", k.Severity), text)
	}

	const tableLines = 3 // a blank line and two of headings
	if rows := min(s.Height-lines()-tableLines, len(u.Result.Flows)); rows > 0 {
		writeFlows(page, u.Result.Flows, rows)
	}
	drawn := strings.Split(strings.TrimSuffix(string(page.Bytes()), "\n"), "\n")
	return drawn[:min(len(drawn), s.Height)]
}

// kind stands for all the findings of one ID, so that a cause with many victims hides no other.
type kind struct {
	Tracked // the one that happened last, of the worst severity
	others  int
}

func kindsOf(findings []Tracked) []kind {
	var kinds []kind
	for _, f := range findings {
		i := slices.IndexFunc(kinds, func(k kind) bool { return k.ID == f.ID })
		if i < 0 {
			kinds = append(kinds, kind{Tracked: f})
			continue
		}
		if kinds[i].others++; f.Severity == kinds[i].Severity && f.Latest.After(kinds[i].Latest) {
			kinds[i].Tracked = f
		}
	}
	return kinds
}

func ageOf(age time.Duration) string {
	if age < time.Second {
		return "now"
	}
	return age.Round(time.Second).String() + " ago"
}

func (s screen) writeHead(page *render.Page, u *Update) {
	t := u.Result.Totals
	page.Line(render.Bold, "Watching %s for %v. Ctrl-C ends with the full report.", s.Device, u.Elapsed.Round(time.Second))
	dropped, ink := "drops unknown", render.Plain
	if t.CaptureDropped.Known {
		dropped = human.Number(t.CaptureDropped.Value) + " dropped by the capture"
	}
	if t.CaptureDropped.Value > 0 {
		ink = render.Yellow
	}
	page.Line(ink, "%s, %s, %s", human.Count(t.Hosts, "host"), human.Count(t.Connections, "connection"), dropped)
	if u.Fired != nil {
		page.Line(render.Yellow, "Triggered by %s; keeping the frames that follow", u.Fired.ID)
	} else if s.Trigger != nil {
		page.Line(render.Plain, "Waiting to save the frames around: %s", strings.Join(s.Trigger, ", "))
	}
	for _, notice := range s.Notices {
		page.Paragraph(render.Yellow, "Note: ", notice)
	}
	page.Blank()
	perSecond := func(rate float64) string { return human.Number(uint64(math.Ceil(rate))) }
	r := u.Rates
	page.Table([]string{"", ">Traffic", ">Frames", ">Resends", ">NAKs", ">CE", ">CNPs", ">Pauses"}, [][]string{
		{"A second", human.Rate(r.Bits), perSecond(r.Frames), perSecond(r.Resends), perSecond(r.NAKs), perSecond(r.CE), perSecond(r.CNPs), perSecond(r.Pauses)},
		slices.Concat([]string{"In all"}, trafficCells(t.RoCEFrames, t.Traffic), []string{human.Number(t.PFCFrames + t.PauseFrames)}),
	})
}

func trafficCells(frames uint64, t analyze.Traffic) []string {
	return []string{
		human.Bytes(t.Bytes), human.Number(frames), human.Number(t.ResentRequests + t.ResentResponses),
		human.Number(t.NAKSequence + t.NAKRNR + t.NAKFatal), human.Number(t.CE), human.Number(t.CNP),
	}
}

func writeFlows(page *render.Page, flows []analyze.Flow, most int) {
	title := "Host pairs, worst first"
	if most < len(flows) {
		title += fmt.Sprintf(" (%d of %s)", most, human.Number(len(flows)))
	}
	page.Heading(title)
	rows := make([][]string, most)
	for i, f := range flows[:most] {
		rows[i] = append([]string{f.Name()}, trafficCells(f.Frames, f.Traffic)...)
	}
	page.Table([]string{"Sender -> receiver", ">Traffic", ">Frames", ">Resends", ">NAKs", ">CE", ">CNPs"}, rows)
}
