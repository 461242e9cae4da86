package diagnose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/diagnose"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/script"
)

func scripted(text string, options analyze.Options) *analyze.Result {
	a := analyze.New(options)
	a.AddAll(script.Packets(text), nil)
	return a.Result()
}

// worstOf returns the worst severity of an ID, or "".
func worstOf(findings []finding.Finding, id string) (worst finding.Severity) {
	for _, f := range findings {
		if f.ID == id && f.Severity.Rank() > worst.Rank() {
			worst = f.Severity
		}
	}
	return worst
}

// underCNPs sends 200 packets, then runs of 20 with a CNP before each and a rest between packets.
func underCNPs(rest, mark string) string {
	text := "w1 a1 w2-200 "
	for psn := 201; psn < 400; psn++ {
		if psn%20 == 1 {
			text += "c0 "
		}
		text += fmt.Sprintf("w%d%s %s ", psn, mark, rest)
	}
	return text + "a399"
}

func manyConnections(n int, port func(int) int) (text string) {
	for i := range n {
		text += fmt.Sprintf(":conn=%d:port=%d w%d a%[3]d ", i, port(i), i*100_000)
	}
	return text
}

func TestEachRuleFiresAndHoldsBack(t *testing.T) {
	const (
		warm                      = "w1 a1 w2 a2 w3 a3 "
		info, warning, critical   = finding.Info, finding.Warning, finding.Critical
		long                      = " w100-400 a400" // makes a few resends a small share
		blackHole, refresh, burst = "f4 m5 l6 n4 f4 m5 l6 +1s f4 m5 l6 ", "p65535 +299us ", "p9000 +99us "
	)
	lossless := diagnose.Expect{DSCP: []int{24, 26}, PCP: []int{3}, CNPDSCP: []int{48}}
	for _, c := range []struct {
		id, name, script string
		want             finding.Severity
		expect           diagnose.Expect
		noSpeed          bool
	}{
		{id: diagnose.PacketLoss, name: "one of many", script: "w1-97 a97 w99 n98 w98-99" + long, want: warning},
		{id: diagnose.PacketLoss, name: "costly", script: warm + "w5-9 n4 w4-9 a9", want: critical},
		{id: diagnose.PacketLoss, name: "acknowledged gap", script: warm + "w5-9 a9"},
		{id: diagnose.PacketLoss, name: "late", script: warm + "w5 w4 w6 n4 n5 w4-6 a6"},
		{id: diagnose.Reordering, name: "with NAKs", script: warm + "w5 w4 w6 n4 n5 w4-6 a6", want: warning},
		{id: diagnose.Reordering, name: "free", script: warm + "w5 w4 w6 a6", want: info},
		{id: diagnose.RetransmitTimeout, name: "silence", script: "w1-98 a98 w99 +67ms w99 a99" + long, want: warning},
		{id: diagnose.RetransmitTimeout, name: "RNR wait", script: warm + "w4 x4 +67ms w4 a4"},
		{id: diagnose.NoResponse, name: "dead", script: warm + "w4 +67ms w4 +67ms w4", want: critical},
		{id: diagnose.NoResponse, name: "dead from the start", script: "w4 +67ms w4 +67ms w4 +67ms w4", want: critical},
		{id: diagnose.NoResponse, name: "paused", script: warm + "w4 " + strings.Repeat(refresh, 9) + "w4 " + strings.Repeat(refresh, 9) + "w4"},
		{id: diagnose.MTUBlackHole, name: "never acknowledged", script: warm + blackHole + "+1s f4 m5 l6", want: critical},
		{id: diagnose.MTUBlackHole, name: "acknowledged", script: warm + blackHole + "+1s f4 m5 l6 a6"},
		{id: diagnose.ReceiverNotReady, name: "RNR", script: "w1-99 x99 +2ms w99 a99" + long, want: warning},
		{id: diagnose.ReceiverNotReady, name: "sequence NAK", script: warm + "w4-5 n4 w4-5 a5"},
		{id: diagnose.FatalNAK, name: "access error", script: warm + "w4 z4", want: critical},
		{id: diagnose.FatalNAK, name: "sequence NAK", script: warm + "w4-5 n4"},
		{id: diagnose.ConnectFailed, name: "rejected", script: "q0 j0", want: warning},
		{id: diagnose.ConnectFailed, name: "unanswered", script: "q0 +1s q1 +1s q2", want: warning},
		{id: diagnose.ConnectFailed, name: "answered late", script: "q0 +1s q1 +1s q2 y0"},
		{id: diagnose.ICRCError, name: "one bad", script: ":icrc=1 w1-98 w99:icrc=2" + long, want: warning},
		{id: diagnose.ICRCError, name: "all bad and acknowledged", script: ":icrc=2 " + warm, want: info},
		{id: diagnose.ICRCError, name: "all bad and unanswered", script: ":icrc=2 w1 +1s w1 +1s w1 +1s w1", want: warning},
		{id: diagnose.ICRCError, name: "cut short", script: ":cut=128 " + warm},
		{id: diagnose.UnexplainedGap, name: "UC", script: "u1 u3", want: warning},
		{id: diagnose.UnexplainedGap, name: "at the end", script: warm + "w5", want: info},
		{id: diagnose.UnexplainedGap, name: "acknowledged", script: warm + "w5 a5"},
		{id: diagnose.UnexplainedResend, name: "one direction", script: "w1-9 w5-9", want: warning},
		{id: diagnose.UnexplainedResend, name: "with its NAK", script: "w1-9 n5 w5-9"},

		{id: diagnose.CaptureLoss, name: "little", script: "w1-98" + long, want: info},
		{id: diagnose.CaptureLoss, name: "much", script: warm + "w9 a9", want: warning},
		{id: diagnose.CaptureLoss, name: "real loss", script: warm + "w5 n4 w4-5 a5"},
		{id: diagnose.MirrorDuplicates, name: "twice", script: "w1 w1 a1 a1", want: info},
		{id: diagnose.MirrorDuplicates, name: "repeated CNPs", script: warm + "c0 c0"},
		{id: diagnose.OneDirection, name: "requests alone", script: "w1-20", want: info},
		{id: diagnose.OneDirection, name: "UC", script: "u1-20"},
		{id: diagnose.NoRoCE, name: "empty", script: "", want: warning},
		{id: diagnose.NoRoCE, name: "one CNP", script: "c0"},
		{id: diagnose.ClockStep, name: "a second back", script: "w1 -1s w2", want: info},
		{id: diagnose.ClockStep, name: "interleaved queues", script: "w1 -9us w2"},
		{id: diagnose.PartialAnalysis, name: "table full", script: manyConnections(17, func(i int) int { return i + 1 }), want: warning},
		{id: diagnose.PartialAnalysis, name: "table just holds", script: manyConnections(16, func(i int) int { return i + 1 })},

		{id: diagnose.NotECT, name: "alone", script: ":ecn=0 " + warm, want: info},
		{id: diagnose.NotECT, name: "expected", script: ":ecn=0 " + warm, expect: diagnose.Expect{ECT: true}, want: warning},
		{id: diagnose.NotECT, name: "beside loss", script: ":ecn=0 w1-4 n3 w3-4 a4", want: warning},
		{id: diagnose.NotECT, name: "beside pause", script: ":ecn=0 p100 +1ms " + warm, want: warning},
		{id: diagnose.NotECT, name: "ACKs only", script: "w1 a1:ecn=0", expect: diagnose.Expect{ECT: true}},
		{id: diagnose.CEWithoutCNP, name: "ACKs and no CNP", script: warm + "w4-9:ce +1ms a9", want: warning},
		{id: diagnose.CEWithoutCNP, name: "paced", script: warm + "w4-99:ce c0 +1ms a99"},
		{id: diagnose.CEWithoutCNP, name: "one direction", script: "w1-99:ce", want: info},
		{id: diagnose.CEWithoutCNP, name: "at the end", script: warm + "w4-9:ce", want: info},
		{id: diagnose.CNPIgnored, name: "flat at the sender", script: underCNPs("", ""), want: warning},
		{id: diagnose.CNPIgnored, name: "halved", script: underCNPs("+1us", "")},
		{id: diagnose.CNPIgnored, name: "flat at the receiver", script: underCNPs("", ":ce")},
		{id: diagnose.CNPIgnored, name: "too few CNPs", script: "w1 a1 w2-200 c0 w201-230 c0 w231-260 c0 w261-300 a300"},
		{id: diagnose.PacketTrimmed, name: "a stub", script: "w1-97 a97 w98:cut=256:dscp=11 w99 n98 w98-99" + long, want: warning},
		{id: diagnose.PacketTrimmed, name: "the mirror cuts all", script: ":cut=256 " + warm},
		{id: diagnose.QoSMismatch, name: "data", script: "w1:dscp=0 a1", expect: lossless, want: warning},
		{id: diagnose.QoSMismatch, name: "PCP", script: "w1 a1:pcp=0", expect: lossless, want: warning},
		{id: diagnose.QoSMismatch, name: "CNP", script: warm + "c0", expect: lossless, want: warning},
		{id: diagnose.QoSMismatch, name: "exempt", script: "q0:dscp=0 y0:pcp=0 w1:pcp=-1 a1:dscp=24 c0:dscp=48:pcp=6 w2:cut=256:dscp=11", expect: lossless},
		{id: diagnose.QoSInconsistent, name: "one way at 0", script: "w1-2 a2:dscp=0", want: warning},
		{id: diagnose.QoSInconsistent, name: "two classes", script: "w1-2 a2:dscp=24", want: info},
		{id: diagnose.QoSInconsistent, name: "CNPs differ by design", script: warm + "c0:dscp=48:pcp=6"},
		{id: diagnose.DCBXMismatch, name: "PFC elsewhere", script: "d16 " + warm, want: warning},
		{id: diagnose.DCBXMismatch, name: "agrees", script: "d8 " + warm},
		{id: diagnose.DCBXMismatch, name: "untagged", script: "d16 :pcp=-1 " + warm},
		{id: diagnose.OverlayHidesECN, name: "outer Not-ECT", script: ":tos=104 " + warm, want: info},
		{id: diagnose.OverlayHidesECN, name: "outer CE on Not-ECT", script: ":tos=107:ecn=0 " + warm, want: warning},
		{id: diagnose.OverlayHidesECN, name: "copied", script: ":tos=106 " + warm},
		{id: diagnose.SharedSourcePort, name: "one port", script: manyConnections(8, func(int) int { return 1 }), want: info},
		{id: diagnose.SharedSourcePort, name: "spread", script: manyConnections(8, func(i int) int { return i + 1 })},

		{id: diagnose.PFCStorm, name: "unbroken", script: strings.Repeat(refresh, 340), want: critical},
		{id: diagnose.PFCStorm, name: "each expires", script: strings.Repeat("p65535 +399us ", 340)},
		{id: diagnose.PFCStorm, name: "broken by an XON", script: strings.Repeat(refresh, 200) + "p0 " + strings.Repeat(refresh, 200)},
		{id: diagnose.PFCStorm, name: "no speed, holds at 100G", script: strings.Repeat(refresh, 340), noSpeed: true, want: warning},
		{id: diagnose.PFCStorm, name: "no speed, holds only below", script: strings.Repeat("p65535 +999us ", 340), noSpeed: true, want: info},
		{id: diagnose.PFCIgnored, name: "keeps sending", script: warm + "p65535 w4-30", want: warning},
		{id: diagnose.PFCIgnored, name: "within the grace", script: warm + "p65535 w4-13 +1ms w14-30"},
		{id: diagnose.PFCIgnored, name: "another priority", script: warm + "p65535:prio=1 w4-30"},
		{id: diagnose.PFCIgnored, name: "the pauser's own data", script: warm + "p65535:back w4-30 a4-30"},
		{id: diagnose.PFCIgnored, name: "untagged", script: ":pcp=-1 " + warm + "p65535 w4-30", want: info},
		{id: diagnose.PFCWrongPriority, name: "priority 1", script: "p100:prio=1", expect: lossless, want: warning},
		{id: diagnose.PFCWrongPriority, name: "XON only", script: "p100 p0:prio=1", expect: lossless},
		{id: diagnose.PFCWithoutECN, name: "much pause", script: warm + strings.Repeat(burst, 20), want: warning},
		{id: diagnose.PFCWithoutECN, name: "with CNPs", script: warm + "c0 " + strings.Repeat(burst, 20)},
		{id: diagnose.PFCWithoutECN, name: "little pause", script: warm + strings.Repeat(burst, 20) + "+1s w4 a4"},
		{id: diagnose.GlobalPause, name: "802.3x", script: "g100", want: warning},
		{id: diagnose.GlobalPause, name: "PFC", script: "p100"},
	} {
		t.Run(c.id+"/"+c.name, func(t *testing.T) {
			options := analyze.Options{LinkSpeed: 100e9, MaxConnections: 16}
			if c.noSpeed {
				options.LinkSpeed = 0
			}
			findings := diagnose.Capture(scripted(c.script, options), c.expect)
			if got := worstOf(findings, c.id); got != c.want {
				t.Errorf("severity %q, want %q, in %+v", got, c.want, findings)
			}
			for _, f := range findings {
				if _, documented := diagnose.Lookup(f.ID); !documented || f.Next == "" || !strings.HasSuffix(f.Summary, ".") || strings.Contains(f.Summary, "%!") {
					t.Errorf("incomplete finding %+v", f)
				}
			}
		})
	}
}

func TestADamagedFileIsNamed(t *testing.T) {
	r := scripted("w1 a1", analyze.Options{})
	r.Capture.Inputs = []capture.Input{{Name: "whole.pcap", Frames: 1}, {Name: "cut.pcap", Frames: 1, Damage: &capture.Damage{Frame: 2, Offset: 99, Cause: "it ends inside a frame"}}}
	findings := diagnose.Capture(r, diagnose.Expect{})
	if len(findings) != 1 || findings[0].ID != diagnose.FileTruncated || !strings.HasPrefix(findings[0].Summary, "cut.pcap") {
		t.Errorf("got %+v", findings)
	}
}

func TestFindingsAreGrouped(t *testing.T) {
	var onePair, manyPairs strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&onePair, ":conn=%d:port=%d w1-4 n3 w3-4 a4 ", i, i+1)
		fmt.Fprintf(&manyPairs, ":host=%d w1-4 n3 w3-4 a4 ", i)
	}
	findings := diagnose.Capture(scripted(onePair.String(), analyze.Options{}), diagnose.Expect{})
	if len(findings) != 1 || !strings.Contains(findings[0].Summary, "1,000 losses on 1,000 connections") {
		t.Errorf("one host pair gave %+v", findings)
	}
	var count uint64
	findings = diagnose.Capture(scripted(manyPairs.String(), analyze.Options{}), diagnose.Expect{})
	for _, f := range findings {
		count += f.Count
	}
	if len(findings) != 101 || count != 1000 {
		t.Errorf("1,000 host pairs gave %d findings, which count %d", len(findings), count)
	}
}

func TestTheTimeoutIsNamed(t *testing.T) {
	findings := diagnose.Capture(scripted("w1-3 a3 w4 +70ms w4 a4", analyze.Options{}), diagnose.Expect{})
	if want := "It resent after 70 ms of silence; the nearest ACK timeout is 4.096 us x 2^14 = 67.1 ms."; !slices.Contains(findings[0].Details, want) {
		t.Errorf("got %q", findings[0].Details)
	}
}

func TestLegs(t *testing.T) {
	for text, want := range map[string]string{
		"w1 a1":                  "working, not visible, idle, idle",
		":ecn=0 w1":              "broken, not visible, not visible, idle",
		"w1 a1 w2-9:ce +1ms a9":  "working, working, broken, idle",
		underCNPs("+1us", ":ce"): "working, working, working, working",
		underCNPs("", ":ce"):     "working, working, working, not visible",
		underCNPs("", ""):        "working, not visible, working, broken",
	} {
		l := diagnose.Loop(scripted(text, analyze.Options{}))[0]
		if got := fmt.Sprintf("%s, %s, %s, %s", l.ECT.State, l.Mark.State, l.CNP.State, l.Rate.State); got != want {
			t.Errorf("%.40s: got %s, want %s", text, got, want)
		}
	}
}

func TestEveryRuleIsExplained(t *testing.T) {
	seen := map[string]bool{}
	for _, rule := range diagnose.Rules() {
		if seen[rule.ID] || rule.Title == "" || rule.Meaning == "" || rule.Test == "" || rule.Next == "" {
			t.Errorf("rule %q is listed twice or lacks a text", rule.ID)
		}
		seen[rule.ID] = true
	}
}
