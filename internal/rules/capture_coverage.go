package rules

import "github.com/roce-pcap/roce-pcap/internal/finding"

// CaptureFacts holds what each capture point shows alone.
type CaptureFacts struct {
	Captures []Point
}

func (c CaptureFacts) accounts(facts *Facts) []finding.Account {
	var accounts []finding.Account
	for _, p := range c.Captures {
		t := &p.Totals
		a := finding.Account{Stage: "capture", Input: p.Name, Unit: "frame", Read: t.Frames, Judged: t.RoCEFrames + t.PFCFrames + t.PauseFrames}
		a.Omit("not-roce", a.Read-min(a.Read, a.Judged), finding.Harmless, "they are not RoCE, are mirror copies, or were not selected")
		switch {
		case facts.Path != nil:
		case p.Capture.Interrupted:
			a.Block("interrupted", "only part of the input was read")
		case p.Capture.Excerpt:
			a.Block("excerpt", "this file is only an excerpt")
		case t.PairedConnections > 0:
		case len(OneWay(p.Result)) > 0:
			a.Block("one-direction", "only one direction was captured")
		default:
			a.Block("unpaired", "there is no paired reliable connection whose ACKs could prove delivery")
		}
		accounts = append(accounts, a)
	}
	return accounts
}
