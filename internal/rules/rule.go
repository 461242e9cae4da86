// Package rules judges finished results. It holds every rule, with the text that explains it.
package rules

import (
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
)

// Rule documents one finding ID. `explain` prints it.
type Rule struct {
	ID    string
	Title string // one line
	// Meaning says what happened and why it matters; Test how the rule decides
	// and what it will not claim; Next what to check, where a finding has
	// nothing more specific.
	Meaning, Test, Next string
}

// Rules lists every finding that the program can report.
func Rules() []Rule {
	return slices.Concat(transportRules(), congestionRules(), pathRules(), counterRules(), fleetRules(), captureRules())
}

// Lookup returns the rule with that ID.
func Lookup(id string) (Rule, bool) {
	for _, rule := range Rules() {
		if rule.ID == id {
			return rule, true
		}
	}
	return Rule{}, false
}

// The finding IDs that one capture can give. Comparisons and counters give them too.
const (
	PacketLoss        = "packet-loss"
	Reordering        = "reordering"
	RetransmitTimeout = "retransmit-timeout"
	NoResponse        = "no-response"
	MTUBlackHole      = "mtu-black-hole"
	ReceiverNotReady  = "receiver-not-ready"
	FatalNAK          = "fatal-nak"
	ICRCError         = "icrc-error"
	UnexplainedGap    = "unexplained-gap"
	UnexplainedResend = "unexplained-resend"
	ConnectFailed     = "connect-failed"

	CaptureLoss      = "capture-loss"
	MirrorDuplicates = "mirror-duplicates"
	OneDirection     = "one-direction"
	FileTruncated    = "file-truncated"
	NoRoCE           = "no-roce"
	PartialAnalysis  = "partial-analysis"
	ClockStep        = "clock-step"

	NotECT           = "not-ect"
	CEWithoutCNP     = "ce-without-cnp"
	CNPIgnored       = "cnp-ignored"
	QoSMismatch      = "qos-mismatch"
	QoSInconsistent  = "qos-inconsistent"
	DCBXMismatch     = "dcbx-mismatch"
	OverlayHidesECN  = "overlay-hides-ecn"
	SharedSourcePort = "shared-source-port"
	PacketTrimmed    = "packet-trimmed"
	PFCStorm         = "pfc-storm"
	PFCIgnored       = "pfc-ignored"
	PFCWrongPriority = "pfc-wrong-priority"
	PFCWithoutECN    = "pfc-without-ecn"
	GlobalPause      = "global-pause"
)

// DefaultStormAfter is the shortest time at which switches' PFC watchdogs commonly act.
const DefaultStormAfter = 100 * time.Millisecond

// Expect is how the fabric is meant to be set up. An empty list expects nothing.
type Expect struct {
	DSCP, PCP, CNPDSCP []int
	ECT                bool
	// StormAfter is the unbroken pause that makes a storm; 0 means DefaultStormAfter.
	StormAfter time.Duration
}

// LegState says whether one leg of the congestion loop works.
type LegState string

// The states. A leg is idle when nothing called on it.
const (
	Working    LegState = "working"
	Broken     LegState = "broken"
	NotVisible LegState = "not visible"
	Idle       LegState = "idle"
)

// Leg is one leg's state, and the reason in a few words.
type Leg struct {
	State LegState `json:"state"`
	Why   string   `json:"why"`
}

// Legs follows one flow's data through the congestion loop.
type Legs struct {
	analyze.Route
	ECT  Leg `json:"ect"`
	Mark Leg `json:"mark"`
	CNP  Leg `json:"cnp"`
	Rate Leg `json:"rate"`
}
