package reconcile

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// side sums up the flows that leave a host, or those that reach it.
type side struct {
	analyze.Traffic
	frames uint64
	// timeouts counts the timed-out resending of this side's requests, and readGaps the gaps in its READ data.
	timeouts, readGaps uint64
	// troubled says that some of its packets may have passed this point and never arrived.
	troubled bool
}

func (s *side) add(f *analyze.Flow) {
	s.frames += f.Frames
	s.Writes += f.Writes
	s.Reads += f.Reads
	s.Atomics += f.Atomics
	s.ResentRequests += f.ResentRequests
	s.ResentResponses += f.ResentResponses
	s.NAKSequence += f.NAKSequence
	s.NAKRNR += f.NAKRNR
	s.NAKFatal += f.NAKFatal
	s.CE += f.CE
	s.CNP += f.CNP
	s.ICRCChecked += f.ICRCChecked
	s.ICRCErrors += f.ICRCErrors
	s.troubled = s.troubled || !f.Reliable || f.ReturnFrames == 0 ||
		f.ResentRequests+f.ResentResponses+f.NAKSequence+f.NAKFatal+f.ICRCErrors+f.Trimmed > 0
	for kind, t := range f.Incidents {
		switch kind {
		case analyze.Timeout, analyze.NoResponse:
			s.timeouts += t.Rounds
		case analyze.Loss:
			s.readGaps += t.Response
		}
	}
}

// tally is what a capture shows of one host.
type tally struct {
	result    *analyze.Result
	addresses []netip.Addr
	macs      []string
	out, in   side
}

func tallyOf(result *analyze.Result, addresses []netip.Addr) *tally {
	t := &tally{result: result}
	for i := range result.Flows {
		f := &result.Flows[i]
		if slices.Contains(addresses, f.Src) {
			t.note(f, true)
		}
		if slices.Contains(addresses, f.Dst) {
			t.note(f, false)
		}
	}
	return t
}

func (t *tally) note(f *analyze.Flow, outgoing bool) {
	s, address, mac := &t.in, f.Dst, f.DstMAC
	if outgoing {
		s, address, mac = &t.out, f.Src, f.SrcMAC
	}
	s.add(f)
	if !slices.Contains(t.addresses, address) {
		t.addresses = append(t.addresses, address)
	}
	if mac != "" && !slices.Contains(t.macs, mac) {
		t.macs = append(t.macs, mac)
	}
}

// maxAddresses is the most addresses behind one MAC that are taken for one host, and not for a router.
const maxAddresses = 4

// candidates returns a tally for each address in the capture, and for each few that share a MAC.
func candidates(result *analyze.Result) []*tally {
	byAddress := map[netip.Addr]*tally{}
	for i := range result.Flows {
		f := &result.Flows[i]
		for end, address := range []netip.Addr{f.Src, f.Dst} {
			if byAddress[address] == nil {
				byAddress[address] = &tally{result: result}
			}
			byAddress[address].note(f, end == 0)
		}
	}
	var all []*tally
	byMAC := map[string][]netip.Addr{}
	for _, address := range slices.SortedFunc(maps.Keys(byAddress), netip.Addr.Compare) {
		t := byAddress[address]
		all = append(all, t)
		if len(t.macs) == 1 {
			byMAC[t.macs[0]] = append(byMAC[t.macs[0]], address)
		}
	}
	for _, mac := range slices.Sorted(maps.Keys(byMAC)) {
		if group := byMAC[mac]; len(group) > 1 && len(group) <= maxAddresses {
			all = append(all, tallyOf(result, group))
		}
	}
	return all
}

// sight says how well packets show what a counter counts.
type sight uint8

const (
	unseen   sight = iota
	roughly        // the counter's exact rule is not known, or the packets only imply the event
	leaving        // one frame from the host for each count
	arriving       // one frame to the host for each count
)

// observe returns what the packets show of the event that a row counts.
func (t *tally) observe(row *counters.Row) (uint64, sight) {
	switch row.Event {
	case counters.PacketsSent, counters.VportSent:
		return t.out.frames, leaving
	case counters.PacketsReceived, counters.VportReceived:
		return t.in.frames, arriving
	case counters.OutOfSequence, counters.NAKSent:
		return t.out.NAKSequence, leaving
	case counters.NAKReceived:
		return t.in.NAKSequence, arriving
	case counters.RNRSent:
		return t.out.NAKRNR, leaving
	case counters.RNRReceived:
		return t.in.NAKRNR, arriving
	case counters.CNPSent:
		return t.out.CNP, leaving
	case counters.CNPHandled, counters.CNPIgnored:
		return t.in.CNP, arriving
	case counters.CEReceived:
		return t.in.CE, arriving
	case counters.FatalSent:
		return t.out.NAKFatal, roughly
	case counters.FatalReceived:
		return t.in.NAKFatal, roughly
	case counters.Timeout:
		return t.out.timeouts, roughly
	case counters.ImpliedNAK:
		return t.in.readGaps, roughly
	case counters.Resent:
		return t.out.ResentRequests + t.out.ResentResponses, roughly
	case counters.BadICRC:
		if t.in.ICRCChecked > 0 {
			return t.in.ICRCErrors, roughly
		}
	case counters.Requests:
		return t.requests(strings.ToLower(row.Name))
	case counters.PFCSent, counters.PFCReceived:
		return t.pauses(t.result.PFC, row, row.Event == counters.PFCSent), roughly
	case counters.GlobalSent, counters.GlobalReceived:
		return t.pauses(t.result.GlobalPause, row, row.Event == counters.GlobalSent), roughly
	case counters.PauseSent, counters.PauseReceived:
		sent := row.Event == counters.PauseSent
		return t.pauses(t.result.PFC, row, sent) + t.pauses(t.result.GlobalPause, row, sent), roughly
	}
	return 0, unseen
}

func (t *tally) requests(name string) (uint64, sight) {
	switch {
	case strings.Contains(name, "write"):
		return t.in.Writes, roughly
	case strings.Contains(name, "read"):
		return t.in.Reads, roughly
	case strings.Contains(name, "atomic"):
		return t.in.Atomics, roughly
	}
	return 0, unseen
}

// pauses counts the pause frames from the host, or from anyone else. They have no address but their sender's MAC.
func (t *tally) pauses(seen []analyze.Pause, row *counters.Row, sent bool) uint64 {
	var frames uint64
	for i := range seen {
		p := &seen[i]
		if slices.Contains(t.macs, p.Source) != sent || row.Priority.Known && row.Priority != p.Priority {
			continue
		}
		frames += p.XOFF
		if !strings.Contains(row.Name, "xoff") {
			frames += p.XON
		}
	}
	return frames
}
