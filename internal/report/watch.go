package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/watch"
)

// WatchLine is one line of watch's JSON Lines. Type is "status", "finding",
// "notice", "saved" or "end", and says which of the later fields are there.
type WatchLine struct {
	Schema int    `json:"schema"`
	Type   string `json:"type"`
	Time   int64  `json:"time_ns"`
	Device string `json:"device"`

	Elapsed time.Duration   `json:"elapsed_ns,omitempty"`
	Totals  *analyze.Totals `json:"totals,omitempty"`
	Rates   *watch.Rates    `json:"per_second,omitempty"`

	State watch.State `json:"state,omitempty"`
	*finding.Finding

	Message string `json:"message,omitempty"`
	File    string `json:"file,omitempty"`
	Frames  uint64 `json:"frames,omitempty"`

	Verdict  *Verdict          `json:"verdict,omitempty"`
	Findings []finding.Finding `json:"findings,omitzero"`
}

// Write writes the line in one piece.
func (l WatchLine) Write(w io.Writer) error {
	l.Schema = Schema
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(l)
}

// WatchLog writes an update's changes as lines for a log.
func WatchLog(w io.Writer, u *watch.Update, style Style) error {
	page := NewPage(style)
	for _, c := range u.Changes {
		page.Line(watchInk(c.Finding.Severity), "%s %s %s %s: %s", u.Time.Format(time.DateTime), c.State, c.Finding.Severity, c.Finding.ID, c.Finding.Summary)
	}
	_, err := w.Write(page.Bytes())
	return err
}

func watchInk(s finding.Severity) Ink {
	return map[finding.Severity]Ink{finding.Critical: Red, finding.Warning: Yellow}[s]
}

// WatchScreen is what watch shows on a terminal beside an update.
type WatchScreen struct {
	Device  string
	Trigger []string
	Notices []string
	Style   Style
	Height  int
}

// Draw returns the screen's lines, at most Height of them. What does not fit is left for the final report.
func (s WatchScreen) Draw(u *watch.Update) []string {
	page := NewPage(s.Style)
	s.writeHead(page, u)
	lines := func() int { return bytes.Count(page.Bytes(), []byte("\n")) }

	page.Heading("Findings")
	switch {
	case u.Result.Totals.RoCEFrames == 0 && len(u.Findings) == 0:
		page.Line(Plain, "  No RoCE traffic yet.")
	case len(u.Findings) == 0:
		page.Line(Green, "  None so far.")
	}
	const findingLines = 4 // a long one, and the line that counts the rest
	kinds := kindsOf(u.Findings)
	for i, kind := range kinds {
		if i > 0 && lines()+findingLines > s.Height {
			page.Line(Plain, "  and %s, listed at the end", human.Count(len(kinds)-i, "more kind"))
			break
		}
		text := fmt.Sprintf("%s, %s: %s", kind.ID, ageOf(u.Time.Sub(kind.Latest)), kind.Summary)
		if kind.others > 0 {
			text += fmt.Sprintf(" (And %s like it.)", human.Number(kind.others))
		}
		page.Paragraph(watchInk(kind.Severity), fmt.Sprintf("  %-9s", kind.Severity), text)
	}

	const tableLines = 3 // a blank line and two of headings
	if rows := min(s.Height-lines()-tableLines, len(u.Result.Flows)); rows > 0 {
		writeWatchedFlows(page, u.Result.Flows, rows)
	}
	drawn := strings.Split(strings.TrimSuffix(string(page.Bytes()), "\n"), "\n")
	return drawn[:min(len(drawn), s.Height)]
}

// watchedKind stands for all the findings of one ID, so that a cause with many victims hides no other.
type watchedKind struct {
	watch.Tracked // the one that happened last, of the worst severity
	others        int
}

func kindsOf(findings []watch.Tracked) []watchedKind {
	var kinds []watchedKind
	for _, f := range findings {
		i := slices.IndexFunc(kinds, func(k watchedKind) bool { return k.ID == f.ID })
		if i < 0 {
			kinds = append(kinds, watchedKind{Tracked: f})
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

func (s WatchScreen) writeHead(page *Page, u *watch.Update) {
	t := u.Result.Totals
	page.Line(Bold, "Watching %s for %v. Ctrl-C ends with the full report.", s.Device, u.Elapsed.Round(time.Second))
	dropped, ink := "drops unknown", Plain
	if t.CaptureDropped.Known {
		dropped = human.Number(t.CaptureDropped.Value) + " dropped by the capture"
	}
	if t.CaptureDropped.Value > 0 {
		ink = Yellow
	}
	page.Line(ink, "%s, %s, %s", human.Count(t.Hosts, "host"), human.Count(t.Connections, "connection"), dropped)
	if u.Fired != nil {
		page.Line(Yellow, "Triggered by %s; keeping the frames that follow", u.Fired.ID)
	} else if s.Trigger != nil {
		page.Line(Plain, "Waiting to save the frames around: %s", strings.Join(s.Trigger, ", "))
	}
	for _, notice := range s.Notices {
		page.Paragraph(Yellow, "Note: ", notice)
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

func writeWatchedFlows(page *Page, flows []analyze.Flow, most int) {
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
