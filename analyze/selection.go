package analyze

import (
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/decode"
)

// selection applies the filters of the [Options].
type selection struct {
	options Options
	// pairs follows all connections, to learn which queue pair is at the other end of a chosen one.
	pairs *Analyzer
}

func newSelection(o Options) *selection {
	if len(o.Hosts) == 0 && len(o.QPs) == 0 && o.From == (Moment{}) && o.To == (Moment{}) {
		return nil
	}
	s := &selection{options: o}
	if len(o.QPs) > 0 {
		s.pairs = New(Options{Rows: 1, MaxConnections: o.MaxConnections})
	}
	return s
}

func (m Moment) since(first int64) (at int64, set bool) {
	if !m.At.IsZero() {
		return m.At.UnixNano(), true
	}
	return first + int64(m.Offset), m.Offset != 0
}

// keeps reports whether a frame is selected. Pause and LLDP frames belong to every host.
func (s *selection) keeps(p *decode.Packet, first int64) bool {
	if (p.Kind == decode.RoCE || p.Kind == decode.ICMPError) && (!s.options.HasHost(p) || !s.hasQP(p)) {
		return false
	}
	if from, set := s.options.From.since(first); set && p.Time < from {
		return false
	}
	to, set := s.options.To.since(first)
	return !set || p.Time < to
}

// HasHost reports whether a packet is from or to one of the Hosts. With none, every packet is.
func (o *Options) HasHost(p *decode.Packet) bool {
	return len(o.Hosts) == 0 || slices.ContainsFunc(o.Hosts, func(network netip.Prefix) bool {
		return network.Contains(p.Src.IP()) || network.Contains(p.Dst.IP())
	})
}

func (s *selection) hasQP(p *decode.Packet) bool {
	if s.pairs == nil {
		return true
	}
	s.pairs.Add(p)
	if slices.Contains(s.options.QPs, p.DestQP) {
		return true
	}
	h := s.pairs.table.find(p)
	return h != nil && h.peer != nil && slices.Contains(s.options.QPs, h.peer.qp)
}
