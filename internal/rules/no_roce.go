package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// NoRoCE is the ID of this finding.
const NoRoCE = "no-roce"

func noRoCERule() Rule {
	return Rule{
		ID:      NoRoCE,
		Title:   "There is no RoCE in the input",
		Meaning: `This is never an all-clear. The usual cause is a capture on the netdev of a card that offloads RoCE.`,
		Test:    `No RoCE v1 or v2 frame, in any tag or tunnel that can be decoded. Or NCCL logs that it uses sockets.`,
		Next:    `Run 'roce-pcap devices' on the host to see where RoCE can be captured, or use a switch's mirror or a TAP.`,
		Checks:  []Check{ofInput((*judge).noRoCE), loggedFallback},
	}
}

// bulkFrame is a mean frame length, in bytes, that takes data and not just logins or monitoring.
const bulkFrame = 500

func otherName(protocol string) string {
	if protocol == "other" {
		return "other protocols"
	}
	return protocol
}

func (j *judge) noRoCE() []finding.Finding {
	t, hints := &j.Totals, &j.Capture.Hints
	if t.RoCEFrames > 0 {
		return nil
	}
	f := finding.Finding{
		ID: NoRoCE, Severity: finding.Warning,
		Summary: fmt.Sprintf("There is no RoCE in the %s read, so nothing can be said about the fabric.", human.Count(t.Frames, "frame")),
	}
	if t.Frames == 0 {
		f.Summary = fmt.Sprintf("%s is empty: it holds no frames, so nothing can be said about the fabric.", j.theCapture())
	}
	reason := func(n uint64, format string, args ...any) {
		if n > 0 {
			f.Details = append(f.Details, human.Count(n, "frame")+" "+fmt.Sprintf(format, args...))
		}
	}
	reason(t.Unselected, "fell outside --host, --qp, --from or --to.")
	reason(hints.OtherPortFrames, "to UDP port %d look like RoCE: try --port %[1]d.", hints.OtherPort)
	reason(t.Clipped, "had been cut too short to tell: capture at least 128 bytes of each, or 192 in a tunnel.")
	reason(hints.UndecodedMirror+hints.TooDeep, "came in a tunnel that cannot be decoded.")
	reason(hints.Encrypted, "came encrypted.")
	reason(hints.NotRoCE, "to the RoCE port held something else.")
	reason(t.UnknownLink, "had a link type that cannot be decoded.")
	explained := len(f.Details) > 0
	for i, o := range hints.Others[:min(len(hints.Others), maxNamed)] {
		text := fmt.Sprintf("It holds %s of %s (%s)", human.Count(o.Frames, "frame"), otherName(o.Protocol), human.Bytes(o.Bytes))
		if !o.Dst.IsUnspecified() {
			text += fmt.Sprintf(", such as from %s to %s", o.Src, o.Dst)
		}
		switch f.Details = append(f.Details, text+"."); {
		case i == 0 && o.Protocol == decode.UltraEthernet:
			explained, f.Headline = true, "The traffic is Ultra Ethernet, not RoCE"
			f.Next = "Ultra Ethernet (UDP port 4793) has no BTH, and is not analysed. Use the card vendor's tools and counters."
		case i == 0 && o.Protocol == "TCP" && o.Bytes >= bulkFrame*o.Frames:
			f.Details = append(f.Details, "If that is the job's data, it has fallen back from RDMA to sockets: NCCL_DEBUG=INFO then shows NET/Socket.")
		}
	}
	if !explained {
		f.Details = append(f.Details,
			"A RoCE card bypasses its netdev, so tcpdump on eth0 sees none of it.",
			"A filter such as 'udp port 4791' misses tagged and mirrored frames. Or the link was idle.",
		)
	}
	for _, c := range j.witnesses {
		c.settleEmptyCapture(&f)
	}
	return []finding.Finding{f}
}
