package rules

import (
	"fmt"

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
		Test:    `No RoCE v1 or v2 frame, in any tag or tunnel that can be decoded.`,
		Next:    `Run 'roce-pcap devices' on the host to see where RoCE can be captured, or use a switch's mirror or a TAP.`,
		Checks:  []Check{ofInput((*judge).noRoCE)},
	}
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
	if len(f.Details) == 0 {
		f.Details = []string{
			"A RoCE card bypasses its netdev, so tcpdump on eth0 sees none of it.",
			"A filter such as 'udp port 4791' misses tagged and mirrored frames. Or the link was idle.",
		}
	}
	return []finding.Finding{f}
}
