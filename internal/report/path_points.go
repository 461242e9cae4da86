package report

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// listedPoints is the most points that the verdict gives a line each. More get one line, and a table beside the hops.
const listedPoints = 2

// scopeOfPoints says in one line what a larger comparison read.
func scopeOfPoints(r *Report) string {
	var frames uint64
	var longest int64
	var files []string
	for _, p := range r.Points {
		frames, longest = frames+p.Totals.Frames, max(longest, p.Capture.Duration)
		files = append(files, NamesOf(p.Capture.Inputs)...)
	}
	slices.Sort(files)
	return fmt.Sprintf("%s in %s: %s in %s.", human.Count(len(r.Points), "point"), human.Count(len(slices.Compact(files)), "file"),
		human.Count(frames, "frame"), human.Duration(longest))
}

// writePoints lists the points that the verdict does not.
func writePoints(page *render.Page, r *Report) {
	if len(r.Points) <= listedPoints {
		return
	}
	var rows [][]string
	for _, p := range r.Points {
		rows = append(rows, []string{
			p.Name, human.List(NamesOf(p.Capture.Inputs), 2), human.Number(p.Totals.Frames), human.Duration(p.Capture.Duration),
			human.Number(p.Totals.Hosts), human.Number(p.Totals.Connections),
		})
	}
	page.Heading("Points")
	page.Table([]string{"Point", "Files", ">Frames", ">Over", ">Hosts", ">Connections"}, rows)
}
