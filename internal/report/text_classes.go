package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// With more flows than flowsApart, those that are marked alike share a row.
const (
	flowsApart   = 4
	classesShown = 16
)

// marking is a class less its ECN field, which varies from packet to packet.
type marking struct {
	route   analyze.Route // zero where flows share rows
	role    analyze.Role
	dscp    uint8
	pcp     stats.Maybe[uint8]
	outer   stats.Maybe[uint8]
	trimmed bool
}

type markingRow struct {
	marking
	first, last analyze.Route
	flows       int
	byECN       [4]uint64
}

func markingRows(flows []analyze.Flow) []*markingRow {
	var rows []*markingRow
	index := map[marking]*markingRow{}
	for i := range flows {
		for _, c := range flows[i].Classes {
			m := marking{role: c.Role, dscp: c.DSCP, pcp: c.PCP, outer: c.OuterTOS, trimmed: c.Trimmed}
			if len(flows) <= flowsApart {
				m.route = flows[i].Route
			}
			row := index[m]
			if row == nil {
				row = &markingRow{marking: m, first: flows[i].Route}
				index[m], rows = row, append(rows, row)
			}
			if row.last != flows[i].Route {
				row.last = flows[i].Route
				row.flows++
			}
			row.byECN[c.ECN&3] += c.Frames
		}
	}
	roles := []analyze.Role{analyze.RoleData, analyze.RoleACK, analyze.RoleCNP, analyze.RoleCM}
	slices.SortStableFunc(rows, func(a, b *markingRow) int { return slices.Index(roles, a.role) - slices.Index(roles, b.role) })
	return rows
}

func (row *markingRow) cells(overlay bool) []string {
	who := row.first.Name()
	if row.flows > 1 {
		who += fmt.Sprintf(" and %s more", human.Number(row.flows-1))
	}
	var frames uint64
	var ecn []string
	for _, count := range row.byECN {
		frames += count
	}
	for _, code := range []uint8{decode.ECT0, decode.ECT1, decode.NotECT, decode.CE} {
		if count := row.byECN[code]; count == frames {
			ecn = append(ecn, decode.ECNName(code))
		} else if count > 0 {
			ecn = append(ecn, decode.ECNName(code)+" "+human.Percent(count, frames))
		}
	}
	// The ToS byte is given as its sender set it, before any mark.
	unmarked := row.byECN[:decode.CE]
	usual := slices.Index(unmarked, slices.Max(unmarked))
	if row.byECN[decode.CE] == frames {
		usual = decode.CE
	}
	kind := strings.ToUpper(string(row.role))
	if row.role == analyze.RoleData {
		kind = "data"
	}
	if row.trimmed {
		kind += ", trimmed"
	}
	cells := []string{
		who, kind, human.Number(frames), fmt.Sprint(row.dscp), fmt.Sprint(int(row.dscp)<<2 | usual),
		row.pcp.Text(human.Number[uint8]), strings.Join(ecn, ", "),
	}
	if overlay {
		cells = append(cells, row.outer.Text(func(tos uint8) string { return fmt.Sprintf("DSCP %d, %s", tos>>2, decode.ECNName(tos)) }))
	}
	return cells
}

func writeClasses(page *render.Page, r *analyze.Result, at string) {
	all := markingRows(r.Flows)
	if len(all) == 0 {
		return
	}
	page.Heading("Classes" + at)
	headings := []string{"Direction", "Kind", ">Frames", ">DSCP", ">ToS", ">PCP", "ECN"}
	overlay := slices.ContainsFunc(all, func(row *markingRow) bool { return row.outer.Known })
	if overlay {
		headings = append(headings, "Outer")
	}
	rows := make([][]string, page.RowsShown(len(all), classesShown))
	for i := range rows {
		rows[i] = all[i].cells(overlay)
	}
	page.Table(headings, rows)
	if left := len(all) - len(rows); left > 0 {
		page.Paragraph(render.Plain, "  ", human.Count(left, "more marking")+" can be found in --format json.")
	}
	for _, d := range r.DCBX[:min(len(r.DCBX), flowsApart)] {
		page.Paragraph(render.Plain, "  ", announcementOf(d))
	}
}

func announcementOf(d analyze.DCBX) string {
	var said []string
	switch {
	case len(d.PFC) > 0:
		said = append(said, "PFC on priority "+joinNumbers(d.PFC))
	case d.PFC != nil:
		said = append(said, "PFC off")
	}
	if len(d.RoCE) > 0 {
		said = append(said, "RoCE on priority "+joinNumbers(d.RoCE))
	}
	if len(d.DSCP) > 0 {
		said = append(said, "priorities for "+human.Count(len(d.DSCP), "DSCP"))
	}
	if d.Willing {
		said = append(said, "that it will take its peer's settings")
	}
	return fmt.Sprintf("LLDP from %s announces %s.", d.Source, human.List(said, len(said)))
}

func joinNumbers(values []int) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(values), " ", ", "), "[]")
}
