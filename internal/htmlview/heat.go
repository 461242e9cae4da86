package htmlview

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// heatLevels is the number of shades in page.css.
const heatLevels = 4

// heatMap is a table with a row for each sender and a column for each receiver.
type heatMap struct {
	Title, Caption string
	Rows           []heatRow
}

type heatRow struct {
	Host    string
	Suspect bool
	Cells   []heatCell
}

type heatCell struct {
	Level int
	Text  string
}

// measured returns a pair's figure for a measure, if it is known.
func measured(p fleet.Pair, m fleet.Measure) (uint64, bool) {
	switch m {
	case fleet.ByResends:
		return p.Resends, true
	case fleet.ByMarks:
		return p.Marks, true
	case fleet.ByPause:
		return p.XOFF.Value, p.XOFF.Known
	}
	return p.Faults(), true
}

// heatMaps draws the measure that the hosts were ranked by, and then each other one that is not all zero.
func heatMaps(f *fleet.Result) []heatMap {
	if f == nil || len(f.Matrix.Hosts) == 0 {
		return nil
	}
	by := cmp.Or(f.RankedBy, fleet.ByLoss)
	matrix, suspects := suspectsFirst(f, by)
	first, _ := heatMapOf(matrix, suspects, by)
	maps := []heatMap{first}
	for _, m := range fleet.Measures() {
		if h, peak := heatMapOf(matrix, suspects, m); peak > 0 && h.Title != first.Title {
			maps = append(maps, h)
		}
	}
	return maps
}

// suspectsFirst moves the hosts that the findings point at to the corner that is always in view, and
// the hosts of the hottest pairs next to them. It also counts the former.
func suspectsFirst(f *fleet.Result, by fleet.Measure) (matrix fleet.Matrix, suspects int) {
	heat := map[string]uint64{}
	for _, p := range f.Matrix.Cells {
		n, _ := measured(p, by)
		heat[p.From], heat[p.To] = max(heat[p.From], n), max(heat[p.To], n)
	}
	for _, host := range f.Matrix.Hosts {
		if slices.ContainsFunc(f.Suspects, func(s fleet.Suspect) bool { return s.Host == host && s.Doubt == "" }) ||
			slices.ContainsFunc(f.Incast, func(in fleet.Incast) bool { return in.Host == host }) {
			heat[host], suspects = math.MaxUint64, suspects+1
		}
	}
	matrix = f.Matrix
	matrix.Hosts = slices.SortedStableFunc(slices.Values(matrix.Hosts), func(a, b string) int { return cmp.Compare(heat[b], heat[a]) })
	return matrix, suspects
}

func heatMapOf(matrix fleet.Matrix, suspects int, m fleet.Measure) (h heatMap, peak uint64) {
	pairs := map[[2]string]fleet.Pair{}
	for _, p := range matrix.Cells {
		pairs[[2]string{p.From, p.To}] = p
		n, _ := measured(p, m)
		peak = max(peak, n)
	}
	h = heatMap{
		Title: map[fleet.Measure]string{
			fleet.ByLoss: "Losses, timeouts and corrupted packets", fleet.ByResends: "Packets resent",
			fleet.ByMarks: "Packets marked CE", fleet.ByPause: "Pause frames (XOFF)",
		}[m],
		Caption: "Rows send and columns receive. A blank cell is a pair with no traffic seen, and ? one that cannot be known.",
	}
	if suspects > 0 {
		h.Caption += " The hosts that the findings name come first, underlined."
	}
	if matrix.OmittedHosts > 0 {
		h.Caption += fmt.Sprintf(" These are the worst hosts and their peers; %s left out.", human.Count(matrix.OmittedHosts, "host"))
	}
	for at, from := range matrix.Hosts {
		row := heatRow{Host: from, Suspect: at < suspects, Cells: make([]heatCell, len(matrix.Hosts))}
		for i, to := range matrix.Hosts {
			p, seen := pairs[[2]string{from, to}]
			if n, known := measured(p, m); seen && known {
				row.Cells[i] = heatCell{int(math.Ceil(heatLevels * float64(n) / float64(max(peak, 1)))), brief(n)}
			} else if seen {
				row.Cells[i].Text = "?"
			}
		}
		h.Rows = append(h.Rows, row)
	}
	return h, peak
}

// brief writes a count in at most four characters, to fit a cell.
func brief(n uint64) string {
	for _, suffix := range []string{"", "k", "M", "G", "T", "P"} {
		if n < 1000 {
			return strconv.FormatUint(n, 10) + suffix
		}
		n = n/1000 + n%1000/500
	}
	return strconv.FormatUint(n, 10) + "E"
}
