package analyze

import (
	"net/netip"

	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/decode"
)

// maxICMPRows bounds the rows of ICMP errors. Further ones would only name more hosts for the same routers.
const maxICMPRows = 4096

// ICMPError sums up one sender's ICMP errors of one kind, about one direction's packets.
type ICMPError struct {
	// Route is that of the quoted packets.
	Route
	// Router sent the errors. It may be the destination itself.
	Router netip.Addr `json:"router"`
	// Cause is "too-big", "time-exceeded" or "unreachable", and Code is the ICMP code.
	Cause string `json:"cause"`
	Code  uint8  `json:"code"`
	// MTU is that of the router's next hop, if the packets were too big and it says so.
	MTU stats.Maybe[uint32] `json:"mtu"`
	// Size is the largest quoted packet's, from its IP header on.
	Size  int      `json:"size"`
	Count uint64   `json:"count"`
	First FrameRef `json:"first_frame"`
}

// icmpErrors holds the rows in order of their first frames.
type icmpErrors struct {
	rows  []ICMPError
	index map[ICMPError]int
}

func (e *icmpErrors) add(p *decode.Packet) {
	said := p.Control.ICMP
	key := ICMPError{
		Route: Route{Src: p.Src.IP(), Dst: p.Dst.IP(), Tunnel: p.Tunnel}, Router: said.Router.IP(),
		Cause: said.Cause.String(), Code: said.Code, MTU: stats.Maybe[uint32]{Value: said.MTU, Known: said.MTU > 0},
	}
	i, known := e.index[key]
	if !known {
		if i = len(e.rows); i == maxICMPRows {
			return
		} else if i == 0 {
			e.index = map[ICMPError]int{}
		}
		e.index[key], e.rows = i, append(e.rows, key)
		e.rows[i].First = refTo(p)
	}
	e.rows[i].Count++
	e.rows[i].Size = max(e.rows[i].Size, int(p.Size))
}
