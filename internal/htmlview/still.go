package htmlview

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/plots"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// maxStills bounds the plots that are drawn for a reader without scripts.
const maxStills = 6

// still is PSN against time around a finding's frames. Its marks are placed in percent, so their size does not follow the page's width.
type still struct {
	Title, Caption string
	Marks          []mark
}

type mark struct{ Kind, Glyph, X, Y string }

// stillsOf plots the first finding of each cause, if it is about particular packets.
func stillsOf(r *report.Report, p *plots.Plots) (stills []still) {
	for _, i := range report.Leading(r.Findings) {
		view := p.Views[report.FindingPlot(i)]
		if view == nil || view.Focus == nil {
			continue
		}
		connection := p.Connections[view.Connections[0]]
		for _, track := range connection.Tracks {
			if s := stillOf(view, track, p.Points[track.Point]); s.Marks != nil {
				s.Title = r.Findings[i].ID + ": " + connection.Name + s.Title
				stills = append(stills, s)
			}
		}
	}
	return stills[:min(len(stills), maxStills)]
}

func stillOf(view *plots.View, track *plots.Track, point *plots.Point) (s still) {
	from, to := view.Focus[0], view.Focus[1]
	key := slices.IndexFunc(track.Packets, func(p plots.Packet) bool {
		return p.Kind != plots.CNP && from <= p.Time && p.Time <= to &&
			slices.ContainsFunc(view.Keys, func(k plots.Key) bool { return k.Point == track.Point && k.Frame == p.Frame })
	})
	if key < 0 {
		return s
	}
	packets := slices.DeleteFunc(slices.Clone(track.Packets), func(p plots.Packet) bool {
		return p.Kind == plots.CNP || p.Time < from || p.Time > to || p.Requester != track.Packets[key].Requester
	})
	low, high := packets[0].PSN, packets[0].PSN
	for _, p := range packets {
		low, high = min(low, p.PSN), max(high, p.PSN)
	}
	percent := func(part, whole int64) string { return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole)) }
	for _, p := range packets {
		kind := [...]struct{ name, glyph string }{{"data", "▪"}, {"READ", "□"}, {"ACK", "+"}, {"late", "◆"}, {"resend", "△"}, {"NAK", "✕"}}[p.Kind]
		s.Marks = append(s.Marks, mark{kind.name, kind.glyph, percent(p.Time-from, to-from), percent(high+1-p.PSN, high-low+2)})
	}
	if point.Name != "" {
		s.Title = ", at " + string(point.Name)
	}
	s.Caption = fmt.Sprintf("PSN %d to %d upwards, against %s from frame %d on: data ▪, READ □, ACK +, NAK ✕, resend △, late ◆.",
		bth.PSN(0).Add(int(low)), bth.PSN(0).Add(int(high)), human.Duration(to-from), point.Number(packets[0].Frame))
	return s
}
