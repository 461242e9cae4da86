package report

import (
	"fmt"
	"math"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

func writeLatencies(page *render.Page, r *analyze.Result, at string) {
	writeDistribution(page, "From a request to its ACK"+at, r.ACKLatency)
	writeDistribution(page, "From a CE mark to its CNP"+at, r.Congestion.CEToCNP)
	writeDistribution(page, "Between CNPs"+at, r.Congestion.CNPInterval)
}

func writeDelays(page *render.Page, r *Report) {
	for _, hop := range r.Hops[:page.RowsShown(len(r.Hops), 0)] {
		for _, d := range hop.Directions() {
			name := "Delay"
			if d.DelayRelative {
				name = "Delay above the least"
			}
			writeDistribution(page, name+" from "+d.Upstream+" to "+d.Downstream, d.Delay)
		}
	}
}

// writeDistribution charts durations on a logarithmic axis of whole decades.
func writeDistribution(page *render.Page, title string, d *stats.Distribution) {
	if d == nil || len(d.Buckets) == 0 {
		return
	}
	const columns = 120
	log := func(ns int64) float64 { return math.Log10(float64(max(ns, 1))) }
	low := math.Floor(log(d.Buckets[0].From))
	decades := max(math.Ceil(log(d.Buckets[len(d.Buckets)-1].To))-low, 1)
	perTick := math.Ceil(decades / 4)
	decades = perTick * math.Ceil(decades/perTick)
	chart := render.Chart{Label: title, Values: make([]uint64, columns), Note: fmt.Sprintf("%s: least %s, median %s, p99 %s, most %s.",
		human.Count(d.Count, "sample"), human.Duration(d.Min), human.Duration(d.P50), human.Duration(d.P99), human.Duration(d.Max))}
	for power := low; power <= low+decades; power += perTick {
		chart.Ticks = append(chart.Ticks, human.Duration(int64(math.Pow(10, power))))
	}
	column := func(ns int64) int { return min(int(columns*(log(ns)-low)/decades), columns-1) }
	for _, b := range d.Buckets {
		for i := column(b.From); i < max(column(b.To), column(b.From)+1); i++ {
			chart.Values[i] += b.Count
		}
	}
	page.Add(chart)
}
