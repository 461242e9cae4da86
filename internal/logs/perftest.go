package logs

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// perftest is the output of ib_write_bw and its kin.
var perftest = format{
	name: "perftest",
	marks: []string{
		"local address", "remote address", "Link type", "Failed status", "Failed to modify QP", "Couldn't connect to",
	},
	open: func(f *file) parser { return &perftestParser{file: f, runs: map[string]*perftestRun{}} },
}

// These bound the hosts whose runs are remembered in one file, and the QPs of each run.
const (
	maxRuns   = 2048
	maxRunQPs = 256
)

type perftestParser struct {
	*file
	runs map[string]*perftestRun // by host
}

// perftestRun is what a run printed before it started: the ends of its QPs, in order.
type perftestRun struct {
	local, remote []perftestEnd
	infiniBand    bool
}

type perftestEnd struct {
	qp  stats.Maybe[uint32]
	gid netip.Addr
}

func (p *perftestParser) parse(l *line) bool {
	host, text := p.host(l), l.joined()
	run := p.runs[host]
	if run == nil {
		if run = new(perftestRun); len(p.runs) < maxRuns {
			p.runs[strings.Clone(host)] = run
		}
	}
	e := Event{Format: "perftest", Host: host, InfiniBand: run.infiniBand}
	switch {
	case strings.Contains(l.text, "Link type"):
		kind := strings.TrimSpace(after(after(l.text, "Link type"), ":"))
		*run = perftestRun{infiniBand: kind == "IB"}
		return kind == "IB" || kind == "Ethernet"
	case strings.Contains(l.text, "local address") && strings.Contains(l.text, "QPN"):
		if len(run.remote) > 0 {
			run.local, run.remote = nil, nil
		}
		run.local = appendEnd(run.local, l, host)
		return true
	case strings.Contains(l.text, "remote address") && strings.Contains(l.text, "QPN"):
		run.remote = appendEnd(run.remote, l, host)
		return true
	case strings.Contains(l.text, "Failed status") && strings.Contains(text, "wr_id"):
		status := after(text, "Failed status")
		if strings.HasPrefix(status, "-") {
			status = after(status, "(")
		}
		e.Kind, e.Status, e.NeverWorked = Completion, statusOfNumber(status), strings.Contains(text+" ", "ccnt=0 ")
		// The low bits of wr_id number the QP. The "syndrom" beside it is the vendor's error, not the syndrome.
		run.describe(&e, int(decimal(after(text, "wr_id")).Value&0xffff))
	case strings.Contains(l.text, "Failed to modify QP"):
		e.Kind, e.Reason = Connect, "ibv_modify_qp to "+until(after(after(l.text, "modify QP"), "to "), " ,")
		run.describe(&e, 0)
		e.QP = decimal(after(l.text, "Failed to modify QP"))
	case strings.Contains(l.text, "Couldn't connect to") && decimal(after(after(l.text, "connect to"), ":")).Known:
		e.Kind = Socket
	case strings.Contains(l.text, "read remote address"):
		e.Kind = Consequence
	default:
		return false
	}
	p.add(l, &e)
	return true
}

// describe gives an event the ends of the run's nth QP. Without that QP, it gives the hosts alone.
func (r *perftestRun) describe(e *Event, n int) {
	pick := func(ends []perftestEnd) perftestEnd {
		switch {
		case n < len(ends):
			return ends[n]
		case len(ends) == 1:
			return ends[0]
		case len(ends) > 1:
			return perftestEnd{gid: ends[0].gid}
		}
		return perftestEnd{}
	}
	local, remote := pick(r.local), pick(r.remote)
	e.QP, e.Local, e.PeerQP, e.Peer = local.qp, local.gid, remote.qp, remote.gid
}

// appendEnd reads an address line, and the GID under it.
func appendEnd(ends []perftestEnd, l *line, host string) []perftestEnd {
	end := perftestEnd{qp: hexadecimal(after(l.text, "QPN"))}
	for _, next := range l.more {
		gid := strings.TrimSpace(after(string(next), "GID:"))
		if by := prefixHost(string(next)); gid != "" && (by == "" || by == host) {
			end.gid = perftestGID(gid)
			break
		}
	}
	if len(ends) == maxRunQPs {
		return ends
	}
	return append(ends, end)
}

// perftestGID reads 16 decimal bytes, or an address.
func perftestGID(text string) netip.Addr {
	fields := strings.Split(text, ":")
	if len(fields) != 16 {
		return address(text)
	}
	var gid [16]byte
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 8)
		if err != nil {
			return netip.Addr{}
		}
		gid[i] = byte(n)
	}
	return address(netip.AddrFrom16(gid).String())
}
