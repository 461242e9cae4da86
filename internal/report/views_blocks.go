package report

import (
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Block is one piece of a [Page] before it is laid out, so that the other
// views can show the very rows that the terminal does. Its strings are raw.
type Block struct {
	Heading string
	// Label opens a paragraph, and Verbatim says that Text is a line to be copied.
	Label, Text string
	Verbatim    bool
	// Columns and Rows are as given to [Page.Table].
	Columns []string
	Rows    [][]string
}

// recording keeps the blocks written to a page. A nil one keeps nothing.
type recording struct{ blocks []Block }

// keep reports whether it took the block, which then needs no laying out.
func (r *recording) keep(b Block) bool {
	if r != nil {
		r.blocks = append(r.blocks, b)
	}
	return r != nil
}

// record returns what the sections of the text view write, with far fewer rows cut.
func (r *Report) record(sections ...func(*Page, *Report)) []Block {
	page := NewPage(Style{})
	page.record = &recording{}
	for _, write := range sections {
		write(page, r)
	}
	return page.record.blocks
}

// JoinLines merges neighbouring verbatim lines into one block, whose text is
// safe to show but for the line breaks between them.
func JoinLines(blocks []Block) []Block {
	var joined []Block
	for _, b := range blocks {
		if b.Verbatim {
			b.Label, b.Text = "", human.Safe(b.Label+b.Text)
		}
		if last := len(joined) - 1; last >= 0 && b.Verbatim && joined[last].Verbatim {
			joined[last].Text += "\n" + b.Text
		} else {
			joined = append(joined, b)
		}
	}
	return joined
}

// GroupFrames gathers frames by file, in the order that the files are first cited.
func GroupFrames(frames []finding.Frame) [][]finding.Frame {
	var groups [][]finding.Frame
	for _, frame := range frames {
		i := slices.IndexFunc(groups, func(g []finding.Frame) bool { return g[0].File == frame.File })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], frame)
	}
	return groups
}

// Title returns the verdict's level as the first word of a sentence.
func (v Verdict) Title() string { return titleCase(v.Level) }

func titleCase(word string) string {
	first := min(len(word), 1)
	return strings.ToUpper(word[:first]) + word[first:]
}

// Tables holds the rest of the text view, by subject.
type Tables struct {
	Hops, Congestion, Classes, Connections, Counters, Fleet []Block
}

// Tables returns what the text view shows after the findings. For a
// comparison it adds the tables of each point, which a terminal has no room for.
func (r *Report) Tables() Tables {
	all := *r
	all.AllCounters = true
	return Tables{
		Hops: r.record(writeHops), Counters: all.record(writeCounters), Fleet: r.record(writeFleet),
		Congestion:  slices.Concat(r.loop(), r.recordPoints(writePauses)),
		Classes:     r.recordPoints(writeClasses),
		Connections: r.recordPoints(writeConnections),
	}
}

// loop records the congestion loop of one point, or of a whole path.
func (r *Report) loop() []Block {
	if r.Result != nil {
		return r.record(writeLoop)
	}
	return r.record(writePathLoop)
}

// recordPoints records a section for each capture point, and names the point in its headings.
func (r *Report) recordPoints(write func(*Page, *analyze.Result)) []Block {
	var blocks []Block
	for _, point := range r.Captures() {
		for _, b := range r.record(func(page *Page, _ *Report) { write(page, point.Result) }) {
			if b.Heading != "" && point.Name != "" {
				b.Heading += " at " + point.Name
			}
			blocks = append(blocks, b)
		}
	}
	return blocks
}
