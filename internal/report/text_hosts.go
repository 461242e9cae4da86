package report

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// hostSum adds up the flows from and to one host.
type hostSum struct {
	address                       netip.Addr
	peers                         map[netip.Addr]bool
	sent, received                uint64 // bytes
	lossesOut, lossesIn, timeouts uint64
	resent, marks, cnps           uint64
}

func hostSums(flows []analyze.Flow) []*hostSum {
	hosts := map[netip.Addr]*hostSum{}
	end := func(host, peer netip.Addr) *hostSum {
		if hosts[host] == nil {
			hosts[host] = &hostSum{address: host, peers: map[netip.Addr]bool{}}
		}
		hosts[host].peers[peer] = true
		return hosts[host]
	}
	for i := range flows {
		f := &flows[i]
		count := func(kind analyze.EventKind) uint64 { return cmp.Or(f.Incidents[kind], &analyze.Tally{}).Count }
		from, to := end(f.Src, f.Dst), end(f.Dst, f.Src)
		from.sent += f.Bytes
		from.lossesOut += count(analyze.Loss)
		from.timeouts += count(analyze.Timeout)
		from.resent += f.ResentRequests + f.ResentResponses
		to.received += f.Bytes
		to.lossesIn += count(analyze.Loss)
		to.marks += f.CE
		to.cnps += f.CNP
	}
	return slices.SortedFunc(maps.Values(hosts), func(a, b *hostSum) int {
		return cmp.Or(cmp.Compare(b.lossesOut+b.lossesIn+b.timeouts, a.lossesOut+a.lossesIn+a.timeouts), cmp.Compare(b.resent, a.resent),
			cmp.Compare(b.marks, a.marks), a.address.Compare(b.address))
	})
}

func writeHosts(page *render.Page, r *analyze.Result, at string) {
	hosts := hostSums(r.Flows)
	table := render.Table{Columns: []string{
		"Host", ">Peers", ">Sent", ">Received", ">Losses out", ">Losses in", ">Timeouts", ">Resent", ">CE marks in", ">CNPs in",
	}}
	for _, h := range hosts[:page.RowsShown(len(hosts), 0)] {
		table.Plots = append(table.Plots, HostPlot(h.address.String()))
		table.Rows = append(table.Rows, []string{
			h.address.String(), human.Number(len(h.peers)), human.Bytes(h.sent), human.Bytes(h.received), human.Number(h.lossesOut),
			human.Number(h.lossesIn), human.Number(h.timeouts), human.Number(h.resent), human.Number(h.marks), human.Number(h.cnps),
		})
	}
	if len(table.Rows) == 0 {
		return
	}
	page.Heading(worstOf("Hosts"+at, len(table.Rows), r.Totals.Hosts))
	page.Add(table.Filled("0"))
	if r.Omitted.Flows > 0 {
		page.Paragraph(render.Plain, "", "These sums leave out "+human.Count(r.Omitted.Flows, "flow")+", which --rows all takes in.")
	}
}
