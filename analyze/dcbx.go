package analyze

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// maxAnnouncers bounds the LLDP senders that are kept.
const maxAnnouncers = 256

// announcements holds what LLDP has said.
type announcements struct {
	bySender map[decode.MAC]DCBX
	// priorities has, for each DSCP, a bit for each priority that anyone mapped it to.
	priorities [64]uint8
}

func (a *Analyzer) addLLDP(p *decode.Packet) {
	said, all := &p.Control.DCBX, &a.dcbx
	_, known := all.bySender[p.SrcMAC]
	if *said == (decode.DCBX{}) || !known && len(all.bySender) == maxAnnouncers {
		return
	}
	row := DCBX{Source: macText(p.SrcMAC), Willing: said.Willing, RoCE: priorityList(said.RoCEPriorities), Frame: refOf(p.Frame)}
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
		all.priorities[dscp] |= set
	}
	if all.bySender == nil {
		all.bySender = map[decode.MAC]DCBX{}
	}
	all.bySender[p.SrcMAC] = row
}

func priorityList(set uint8) (list []int) {
	for priority := range pfc.Priorities {
		if set&(1<<priority) != 0 {
			list = append(list, priority)
		}
	}
	return list
}

// priorityOf maps an untagged frame's DSCP as DCBX announced, or else by the usual default.
func (a *Analyzer) priorityOf(dscp uint8) (priority uint8, guessed bool) {
	if set := a.dcbx.priorities[dscp]; bits.OnesCount8(set) == 1 {
		return uint8(bits.TrailingZeros8(set)), false
	}
	return dscp / 8, true
}

func (x *announcements) rows() []DCBX {
	rows := slices.AppendSeq([]DCBX{}, maps.Values(x.bySender))
	slices.SortFunc(rows, func(a, b DCBX) int { return cmp.Compare(a.Source, b.Source) })
	return rows
}
