package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/logs"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

const (
	// maxLogEvents bounds the events of logs in a report. The findings rest on all that were read.
	maxLogEvents = 1000
	// inputRows is how many inputs, of those read and of those not, a terminal shows.
	inputRows = 20
)

// TicketPart is what triage adds to a report.
type TicketPart struct {
	// Inputs says what each file was taken for.
	Inputs []rules.Input `json:"inputs,omitempty"`
	// Logs holds the first distinct errors in the logs.
	Logs *logs.Digest `json:"logs,omitempty"`
	// NextSteps are the commands that would settle what the inputs leave open.
	NextSteps []rules.Step `json:"next_steps,omitempty"`
}

func newTicketPart(facts *rules.Facts, found []finding.Finding) TicketPart {
	if len(facts.Inputs) == 0 {
		return TicketPart{}
	}
	t := TicketPart{Inputs: slices.Clone(facts.Inputs), NextSteps: rules.NextSteps(facts, found)}
	pointsOf := map[string][]string{}
	for _, point := range facts.Captures {
		for _, input := range point.Capture.Inputs {
			if point.Name != "" {
				pointsOf[input.Name] = append(pointsOf[input.Name], point.Name)
			}
		}
	}
	for i := range t.Inputs {
		if in := &t.Inputs[i]; in.Kind == rules.CaptureInput {
			in.Of = pointsOf[in.Name]
		}
	}
	if facts.Logs != nil {
		shown := *facts.Logs
		shown.Events = append([]*logs.Event{}, shown.Events[:min(len(shown.Events), maxLogEvents)]...)
		for _, e := range facts.Logs.Events[len(shown.Events):] {
			shown.Omitted += e.Count
		}
		t.Logs = &shown
	}
	return t
}

func describeTicket(r *Report, v *Verdict) {
	if len(r.Inputs) == 0 {
		return
	}
	var kinds []string
	for _, kind := range []struct {
		kind rules.InputKind
		noun string
	}{
		{rules.CaptureInput, "capture"}, {rules.CountersInput, "counter dump"}, {rules.LogInput, "log"},
		{rules.SettingsInput, "settings file"}, {rules.ReportInput, "stored report"}, {rules.UnreadInput, "unread file"},
	} {
		if n := len(inputsWhere(r, func(in rules.Input) bool { return in.Kind == kind.kind })); n > 0 {
			kinds = append(kinds, human.Count(n, kind.noun))
		}
	}
	v.Scope = append([]string{human.List(kinds, len(kinds))}, v.Scope...)
}

func inputsWhere(r *Report, fits func(rules.Input) bool) []rules.Input {
	return slices.DeleteFunc(slices.Clone(r.Inputs), func(in rules.Input) bool { return !fits(in) })
}

// writeInputs says what was taken for what, and what could not be read.
func writeInputs(page *render.Page, r *Report) {
	heading := func(title string, all []rules.Input) []rules.Input {
		shown := page.RowsShown(len(all), inputRows)
		if shown < len(all) {
			title += fmt.Sprintf(" (first %d of %s; --format json has all)", shown, human.Number(len(all)))
		}
		if shown > 0 {
			page.Heading(title)
		}
		return all[:shown]
	}
	var rows [][]string
	for _, in := range heading("Inputs", inputsWhere(r, func(in rules.Input) bool { return in.Kind != rules.UnreadInput })) {
		role := map[string]string{"alone": "one reading", "between": "between, not used"}[in.Role]
		rows = append(rows, []string{in.Name, string(in.Kind), human.List(in.Of, 3), cmp.Or(role, in.Role), in.Format})
	}
	if len(rows) > 0 {
		page.Add(render.Table{Columns: []string{"File", "Taken for", "Of", "When", "Format"}, Rows: rows}.Filled(""))
	}
	for _, in := range heading("Not read", inputsWhere(r, func(in rules.Input) bool { return in.Problem != "" })) {
		if in.Kind != rules.UnreadInput {
			in.Problem = "the rest: " + in.Problem
		}
		page.Paragraph(render.Plain, "  ", in.Name+": "+in.Problem)
	}
}

// writeNextSteps ends a report that the inputs could not settle.
func writeNextSteps(page *render.Page, r *Report) {
	if len(r.NextSteps) > 0 {
		page.Heading("Run next")
		if r.Anonymized {
			page.Paragraph(render.Plain, "  ", "The names and addresses below are stand-ins. Take the real commands from a run without --anonymize.")
		}
	}
	for _, step := range r.NextSteps {
		page.Paragraph(render.Plain, "  ", "On "+step.On+", "+strings.ToLower(step.Why[:1])+step.Why[1:]+":")
		for _, command := range step.Commands {
			page.Line(render.Plain, "    %s", command)
		}
	}
}
