package analyze

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"net"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze/internal/pause"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

func macText(mac decode.MAC) string { return net.HardwareAddr(mac[:]).String() }

// summarisePauses adds flow control to a result that has its other totals, and to the merged timeline.
func summarisePauses(r *Result, shards []*Analyzer, timeline *timeline) {
	tracker, t := &shards[0].pauses, &r.Totals
	t.PFCFrames, t.PauseFrames, r.Omitted.PauseFrames = tracker.Frames.PFC, tracker.Frames.Global, tracker.Unfollowed
	// A pause frame has nothing to know it by, so a prompt repeat is a copy only where most frames come twice.
	repeats := tracker.Repeats.PFC + tracker.Repeats.Global
	doubled := t.MirrorDuplicates > 0 && 3*(t.MirrorDuplicates+repeats) > t.Frames
	if doubled {
		t.PFCFrames, t.PauseFrames = t.PFCFrames-tracker.Repeats.PFC, t.PauseFrames-tracker.Repeats.Global
		t.MirrorDuplicates += repeats
		timeline.dropRepeats()
	}

	r.PFC, r.GlobalPause = []Pause{}, []Pause{}
	links := singleLinks(shards)
	for i, port := range tracker.Ports {
		for priority, running := range port.Timers {
			if running == nil || doubled && running.Counts == (pause.Counts{}) {
				continue
			}
			timer, end := running.Ended(timeline.addPaused)
			for _, other := range shards[1:] {
				timer.Ignored.Merge(other.pauses.Ports[i].Timers[priority].Ignored)
			}
			row := pauseRow(&timer, doubled, r.Capture.LinkSpeed.Known, max(r.Capture.Duration, end-r.Capture.Start.Value))
			row.Source, row.place = macText(port.MAC), port.Place
			pairs := tracker.Pairs(port, priority)
			row.PauseTime = PauseTime{Pairs: pairs.Count, Paired: pairs.Total, LongestPair: pairs.Longest}
			if links[port.MAC] {
				row.Ignored = stats.Some(timer.Ignored.Packets)
			}
			if priority == pause.Global {
				r.GlobalPause = append(r.GlobalPause, row)
			} else {
				row.Priority = stats.Some(uint8(priority))
				r.PFC = append(r.PFC, row)
			}
		}
	}
	for _, rows := range [][]Pause{r.PFC, r.GlobalPause} {
		slices.SortStableFunc(rows, func(x, y Pause) int { return bytes.Compare(x.place.MAC[:], y.place.MAC[:]) })
	}
	r.namePorts()
	r.DCBX, r.Omitted.DCBXFrames = dcbxRows(&tracker.DCBX), tracker.DCBX.Unkept
}

func pauseRow(t *pause.Timer, doubled, speedKnown bool, span int64) Pause {
	genuine := one(!doubled)
	row := Pause{
		XOFF: t.Counts.XOFF + genuine*t.Repeats.XOFF, XON: t.Counts.XON + genuine*t.Repeats.XON,
		Quanta: t.Counts.Quanta + genuine*t.Repeats.Quanta, MaxQuanta: t.MaxQuanta,
		First: cited(t.First), LongestStart: cited(t.Longest.First), LongestEnd: cited(t.Longest.Last),
	}
	if i := &t.Ignored; i.Packets > 0 {
		row.Offender, row.Guessed = flowKey{i.Src, i.Dst, i.Tunnel}.route(), i.Guessed
		row.IgnoredPause, row.FirstIgnored = cited(i.Pause), cited(i.Packet)
	}
	switch {
	case speedKnown:
		row.Paused, row.Longest, row.Stretches = stats.Some(t.Paused), stats.Some(t.Longest.Length()), stats.Some(t.Stretches)
		row.Duty = stats.Maybe[float64]{Value: min(float64(t.Paused)/float64(max(span, 1)), 1), Known: span > 0}
	case row.XOFF > 0:
		row.LongestRun, row.RunHoldsTo = stats.Some(t.Longest.Length()), stats.Some(t.Longest.HoldsTo)
	}
	return row
}

// namePorts says what tells apart the ports that share an address, in the words of the inputs where they are known.
func (r *Result) namePorts() {
	type seen struct {
		pause.Place
		interfaces, mirrors, directions bool // differ
	}
	senders := map[decode.MAC]*seen{}
	r.eachPause(func(row *Pause) {
		p := row.place
		s := cmp.Or(senders[p.MAC], &seen{Place: p})
		s.interfaces, s.mirrors = s.interfaces || p.Interface != s.Interface, s.mirrors || p.Mirror != s.Mirror
		s.directions, senders[p.MAC] = s.directions || p.Egress != s.Egress, s
	})
	r.eachPause(func(row *Pause) {
		p, s := row.place, senders[row.place.MAC]
		var parts []string
		if s.interfaces {
			parts = append(parts, r.Capture.interfaceName(row.First.Input, int(p.Interface)))
		}
		if s.mirrors && p.Mirror > 0 {
			parts = append(parts, r.Capture.mirrorName(int(p.Mirror)-1))
		}
		if s.directions {
			parts = append(parts, [...]string{"in", "out"}[one(p.Egress)])
		}
		row.Port = strings.Join(parts, ", ")
	})
}

func (r *Result) eachPause(visit func(*Pause)) {
	for _, rows := range [][]Pause{r.PFC, r.GlobalPause} {
		for i := range rows {
			visit(&rows[i])
		}
	}
}

func (c *Capture) interfaceName(input, index int) string {
	if input < len(c.Inputs) && index < len(c.Inputs[input].Interfaces) {
		all := c.Inputs[input].Interfaces
		same := func(i capture.Interface) bool { return i.Name == all[index].Name }
		if all[index].Name != "" && !slices.ContainsFunc(all[:index], same) {
			return all[index].Name
		}
	}
	return fmt.Sprint("interface ", index)
}

func (c *Capture) mirrorName(index int) string {
	if index >= len(c.Mirrors) {
		return fmt.Sprint("mirror ", index)
	}
	return fmt.Sprintf("%s session %d", cmp.Or(c.Mirrors[index].Source, c.Mirrors[index].Kind), c.Mirrors[index].Session)
}

// singleLinks reports, for each pause sender that traffic is addressed to,
// whether all that traffic must cross one link. It does if the address is one
// host's, or has one neighbour. A router may use one address on many ports.
func singleLinks(shards []*Analyzer) map[decode.MAC]bool {
	type seen struct {
		first                     *flow
		manyHosts, manyNeighbours bool
	}
	found := map[decode.MAC]*seen{}
	for _, a := range shards {
		for _, f := range a.table.order {
			if !f.hasMAC || !a.pauses.HasSender(f.dstMAC) {
				continue
			}
			if found[f.dstMAC] == nil {
				found[f.dstMAC] = &seen{first: f}
			}
			s := found[f.dstMAC]
			s.manyHosts = s.manyHosts || f.key.dst != s.first.key.dst
			s.manyNeighbours = s.manyNeighbours || f.srcMAC != s.first.srcMAC
		}
	}
	single := map[decode.MAC]bool{}
	for mac, s := range found {
		single[mac] = !s.manyHosts || !s.manyNeighbours
	}
	return single
}

func dcbxRows(all *pause.Announcements) []DCBX {
	rows := []DCBX{}
	for _, mac := range slices.SortedFunc(maps.Keys(all.Latest), func(x, y decode.MAC) int { return bytes.Compare(x[:], y[:]) }) {
		said := all.Latest[mac]
		row := DCBX{Source: macText(mac), Willing: said.Willing, RoCE: priorityList(said.RoCEPriorities), Frame: cited(said.Frame)}
		if said.HasPFC {
			row.PFC = append([]int{}, priorityList(said.PFCEnabled)...)
		}
		for dscp, set := range said.DSCPPriorities {
			if set == 0 {
				continue
			}
			if row.DSCP == nil {
				row.DSCP = map[int]int{}
			}
			row.DSCP[dscp] = bits.TrailingZeros8(set)
		}
		rows = append(rows, row)
	}
	return rows
}

func priorityList(set uint8) (list []int) {
	for priority := range pfc.Priorities {
		if set&(1<<priority) != 0 {
			list = append(list, priority)
		}
	}
	return list
}
