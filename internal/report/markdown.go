package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// These keep a ticket to about a screen.
const (
	ticketProofs   = 3 // findings given with their evidence
	ticketFindings = 8 // findings named at all
	ticketItems    = 5 // frames, counters or reports cited for one finding
	ticketRows     = 8 // rows of a table, and files
)

// ticket collects Markdown. All foreign text enters through markdownText or codeSpan.
type ticket struct {
	bytes.Buffer
	markdownText
}

// Markdown writes the report as text for a ticket.
func Markdown(w io.Writer, r *Report) error {
	t := &ticket{markdownText: newMarkdownText()}
	t.line("## %s: %s", r.Verdict.Title(), t.prose(r.Verdict.Headline))
	t.list("", r.Verdict.Scope)
	t.blocks(r.record(writePath))
	t.findings(r.Findings)
	if r.Fleet != nil && r.Fleet.Next != nil {
		t.next(r.Fleet.Next)
	}
	t.list("What could not be known", r.Verdict.Limits)
	t.files(r)
	t.line("\nMade by roce-pcap %s (%s).", t.prose(r.Version), t.prose(r.Command))
	_, err := w.Write(t.Bytes())
	return err
}

func (t *ticket) line(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

func (t *ticket) list(title string, items []string) {
	if len(items) == 0 {
		return
	}
	if title != "" {
		t.line("\n### %s", title)
	}
	t.line("")
	for _, item := range items {
		t.line("- %s", t.prose(item))
	}
}

func (t *ticket) findings(findings []finding.Finding) {
	var brief []finding.Finding
	for i, f := range findings[:min(len(findings), ticketFindings)] {
		if i < ticketProofs && f.Severity != finding.Info {
			t.proof(f)
		} else {
			brief = append(brief, f)
		}
	}
	if len(brief) > 0 {
		t.line("\n### Also found\n")
	}
	for _, f := range brief {
		t.line("- %s %s: %s", f.Severity, codeSpan(f.ID), t.prose(f.Summary))
	}
	if more := len(findings) - ticketFindings; more > 0 {
		t.line("- and %s, which `--format text` lists", human.Count(more, "more finding"))
	}
}

func (t *ticket) proof(f finding.Finding) {
	t.line("\n### %s %s\n", titleCase(string(f.Severity)), codeSpan(f.ID))
	t.line("%s\n", t.prose(f.Summary+" "+strings.Join(f.Details, " ")))
	for _, group := range GroupFrames(f.Evidence.Frames) {
		var cited []string
		for _, frame := range group {
			cited = append(cited, fmt.Sprintf("%d (%s)", frame.Number, t.prose(frame.Note)))
		}
		t.line("- Frames in %s: %s", codeSpan(group[0].File), human.List(cited, ticketItems))
	}
	if f.Evidence.Filter != "" {
		t.line("- Wireshark filter: %s", codeSpan(f.Evidence.Filter))
	}
	t.cite("Counters", f.Evidence.Counters)
	t.cite("Reports", f.Evidence.Reports)
	t.line("- **Next:** %s", t.prose(f.Next))
}

func (t *ticket) cite(label string, items []string) {
	var spans []string
	for _, item := range items {
		spans = append(spans, codeSpan(item))
	}
	if len(spans) > 0 {
		t.line("- %s: %s", label, human.List(spans, ticketItems))
	}
}

func (t *ticket) next(n *fleet.Next) {
	blocks := []Block{{Heading: "Run next"}, {Text: n.Why + ":"}}
	for _, line := range append(slices.Clone(n.Fetch), n.Command) {
		blocks = append(blocks, Block{Text: line, Verbatim: true})
	}
	t.blocks(blocks)
}

func (t *ticket) blocks(blocks []Block) {
	for _, b := range JoinLines(blocks) {
		switch {
		case b.Heading != "":
			t.line("\n### %s", t.prose(b.Heading))
		case b.Columns != nil:
			t.table(b)
		case b.Verbatim:
			fence := fenceFor(b.Text, "```")
			t.line("\n%s\n%s\n%[1]s", fence, b.Text)
		default:
			t.line("\n%s", t.prose(b.Label+b.Text))
		}
	}
}

func (t *ticket) table(b Block) {
	var names, rules []string
	for _, column := range b.Columns {
		name, right := strings.CutPrefix(column, ">")
		rule := "---"
		if right {
			rule = "--:"
		}
		names, rules = append(names, name), append(rules, rule)
	}
	t.line("")
	t.row(names)
	t.line("|%s|", strings.Join(rules, "|"))
	for _, row := range b.Rows[:min(len(b.Rows), ticketRows)] {
		t.row(row)
	}
	if more := len(b.Rows) - ticketRows; more > 0 {
		t.line("\nand %s.", human.Count(more, "more row"))
	}
}

func (t *ticket) row(cells []string) {
	for _, cell := range cells {
		t.WriteString("| " + t.cell(cell) + " ")
	}
	t.line("|")
}

func (t *ticket) files(r *Report) {
	if len(r.Files) == 0 {
		return
	}
	t.line("\n### Files\n")
	shown := r.Files[:min(len(r.Files), ticketRows)]
	for _, f := range shown {
		if f.SHA256 == "" {
			t.line("- %s, not hashed: %s", codeSpan(f.Name), t.prose(f.Unhashed))
		} else {
			t.line("- %s, %s, SHA-256 %s", codeSpan(f.Name), human.Bytes(f.Size), codeSpan(f.SHA256))
		}
	}
	if more := len(r.Files) - len(shown) + r.MoreFiles; more > 0 {
		t.line("- and %s", human.Count(more, "more file"))
	}
}
