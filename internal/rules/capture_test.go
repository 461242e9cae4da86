package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/testkit/script"
)

func scripted(text string, options analyze.Options) *analyze.Result {
	a := analyze.New(options)
	for _, p := range script.Packets(text) {
		a.Add(&p)
	}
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
	for psn := 201; psn < 600; psn++ {
		if psn%20 == 1 {
			text += "c0 "
		}
		text += fmt.Sprintf("w%d%s %s ", psn, mark, rest)
	}
	return text + "a599"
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
	lossless := rules.Expect{DSCP: []int{24, 26}, PCP: []int{3}, CNPDSCP: []int{48}}
	for _, c := range []struct {
		id, name, script string
		want             finding.Severity
		expect           rules.Expect
		noSpeed          bool
	}{
		{id: rules.PacketLoss, name: "one of many", script: "w1-97 a97 w99 n98 w98-99" + long, want: warning},
		{id: rules.PacketLoss, name: "costly", script: warm + "w5-9 n4 w4-9 a9", want: critical},
		{id: rules.PacketLoss, name: "acknowledged gap", script: warm + "w5-9 a9"},
		{id: rules.PacketLoss, name: "late", script: warm + "w5 w4 w6 n4 n5 w4-6 a6"},
		{id: rules.Reordering, name: "with NAKs", script: warm + "w5 w4 w6 n4 n5 w4-6 a6", want: warning},
		{id: rules.Reordering, name: "free", script: warm + "w5 w4 w6 a6", want: info},
		{id: rules.RetransmitTimeout, name: "silence", script: "w1-98 a98 w99 +67ms w99 a99" + long, want: warning},
		{id: rules.RetransmitTimeout, name: "RNR wait", script: warm + "w4 x4 +67ms w4 a4"},
		{id: rules.NoResponse, name: "dead", script: warm + "w4 +67ms w4 +67ms w4", want: critical},
		{id: rules.NoResponse, name: "dead from the start", script: "w4 +67ms w4 +67ms w4 +67ms w4", want: critical},
		{id: rules.NoResponse, name: "paused", script: warm + "w4 " + strings.Repeat(refresh, 9) + "w4 " + strings.Repeat(refresh, 9) + "w4"},
		{id: rules.MTUBlackHole, name: "never acknowledged", script: warm + blackHole + "+1s f4 m5 l6", want: critical},
		{id: rules.MTUBlackHole, name: "acknowledged", script: warm + blackHole + "+1s f4 m5 l6 a6"},
		{id: rules.ReceiverNotReady, name: "RNR", script: "w1-99 x99 +2ms w99 a99" + long, want: warning},
		{id: rules.ReceiverNotReady, name: "sequence NAK", script: warm + "w4-5 n4 w4-5 a5"},
		{id: rules.FatalNAK, name: "access error", script: warm + "w4 z4", want: critical},
		{id: rules.FatalNAK, name: "sequence NAK", script: warm + "w4-5 n4"},
		{id: rules.ConnectFailed, name: "rejected", script: "q0 j0", want: warning},
		{id: rules.ConnectFailed, name: "unanswered", script: "q0 +1s q1 +1s q2", want: warning},
		{id: rules.ConnectFailed, name: "answered late", script: "q0 +1s q1 +1s q2 y0", want: warning},
		{id: rules.ConnectFailed, name: "answered at once", script: "q0 y0"},
		{id: rules.ICRCError, name: "one bad", script: ":icrc=1 w1-98 w99:icrc=2" + long, want: warning},
		{id: rules.ICRCError, name: "all bad and acknowledged", script: ":icrc=2 " + warm, want: info},
		{id: rules.ICRCError, name: "all bad and unanswered", script: ":icrc=2 w1 +1s w1 +1s w1 +1s w1", want: warning},
		{id: rules.ICRCError, name: "cut short", script: ":cut=128 " + warm},
		{id: rules.UnexplainedGap, name: "UC", script: "u1 u3", want: warning},
		{id: rules.UnexplainedGap, name: "at the end", script: warm + "w5", want: info},
		{id: rules.UnexplainedGap, name: "acknowledged", script: warm + "w5 a5"},
		{id: rules.UnexplainedResend, name: "one direction", script: "w1-9 w5-9", want: warning},
		{id: rules.UnexplainedResend, name: "with its NAK", script: "w1-9 n5 w5-9"},

		{id: rules.Stalled, name: "two seconds", script: warm + "w4 +2s c0:conn=9", want: critical},
		{id: rules.Stalled, name: "a moment", script: warm + "w4 +200ms a4", want: warning},
		{id: rules.Stalled, name: "under the floor", script: warm + "w4 +90ms c0:conn=9", want: info},
		{id: rules.Stalled, name: "a timeout explains it", script: warm + "w4 +2s w4 a4"},
		{id: rules.Stalled, name: "a pause explains it", script: warm + "w4 " + strings.Repeat(refresh, 400) + "a4"},
		{id: rules.SpuriousResend, name: "each copy answered", script: "w1 +10ms w1 +20ms a1 +10ms a1", want: critical},
		{id: rules.SpuriousResend, name: "at the receiver", script: "w1 a1 +10ms w1 a1 w2 a2 +10ms w2 a2 w3 a3 +10ms w3 a3 w4 a4 +10ms w4 a4", want: critical},
		{id: rules.SpuriousResend, name: "one copy answered", script: "w1 +10ms w1 +20ms a1"},
		{id: rules.ProtocolError, name: "another operation", script: warm + "s3", want: critical},
		{id: rules.ProtocolError, name: "a resend", script: warm + "+1s w3"},
		{id: rules.MTUMismatch, name: "READs", script: ":len=16384 r4 r8 F4", want: warning},
		{id: rules.MTUMismatch, name: "a missed READ", script: "r4 r12 F4 M5-6 L7 F8 M9-10 L11 F12"},

		{id: rules.CaptureLoss, name: "little", script: "w1-98" + long, want: info},
		{id: rules.CaptureLoss, name: "much", script: warm + "w9 a9", want: warning},
		{id: rules.CaptureLoss, name: "real loss", script: warm + "w5 n4 w4-5 a5"},
		{id: rules.MirrorDuplicates, name: "twice", script: "w1 w1 a1 a1", want: info},
		{id: rules.MirrorDuplicates, name: "repeated CNPs", script: warm + "c0 c0"},
		{id: rules.OneDirection, name: "requests alone", script: "w1-20", want: info},
		{id: rules.OneDirection, name: "UC", script: "u1-20"},
		{id: rules.NoRoCE, name: "empty", script: "", want: warning},
		{id: rules.NoRoCE, name: "one CNP", script: "c0"},
		{id: rules.ClockStep, name: "a second back", script: "w1 -1s w2", want: info},
		{id: rules.ClockStep, name: "interleaved queues", script: "w1 -9us w2"},
		{id: rules.PartialAnalysis, name: "table full", script: manyConnections(17, func(i int) int { return i + 1 }), want: info},
		{id: rules.PartialAnalysis, name: "table just holds", script: manyConnections(16, func(i int) int { return i + 1 })},

		{id: rules.NotECT, name: "alone", script: ":ecn=0 " + warm, want: info},
		{id: rules.NotECT, name: "expected", script: ":ecn=0 " + warm, expect: rules.Expect{ECT: true}, want: warning},
		{id: rules.NotECT, name: "beside loss", script: ":ecn=0 w1-4 n3 w3-4 a4", want: warning},
		{id: rules.NotECT, name: "beside pause", script: ":ecn=0 p100 +1ms " + warm, want: warning},
		{id: rules.NotECT, name: "ACKs only", script: "w1 a1:ecn=0", expect: rules.Expect{ECT: true}},
		{id: rules.CEWithoutCNP, name: "ACKs and no CNP", script: warm + "w4-9:ce +1ms a9", want: warning},
		{id: rules.CEWithoutCNP, name: "MRC", script: "v1-99:ce +1ms a9"},
		{id: rules.CEWithoutCNP, name: "paced", script: warm + "w4-99:ce c0 +1ms a99"},
		{id: rules.CEWithoutCNP, name: "one direction", script: "w1-99:ce", want: info},
		{id: rules.CEWithoutCNP, name: "at the end", script: warm + "w4-9:ce", want: info},
		{id: rules.CNPIgnored, name: "flat at the sender", script: underCNPs("", ""), want: warning},
		{id: rules.CNPIgnored, name: "halved", script: underCNPs("+1us", "")},
		{id: rules.CNPIgnored, name: "flat at the receiver", script: underCNPs("", ":ce")},
		{id: rules.CNPIgnored, name: "too few CNPs", script: "w1 a1 w2-200 c0 w201-230 c0 w231-260 c0 w261-300 a300"},
		{id: rules.PacketTrimmed, name: "a stub", script: "w1-97 a97 w98:cut=256:dscp=11 w99 n98 w98-99" + long, want: warning},
		{id: rules.PacketTrimmed, name: "the mirror cuts all", script: ":cut=256 " + warm},
		{id: rules.QoSMismatch, name: "data", script: "w1:dscp=0 a1", expect: lossless, want: warning},
		{id: rules.QoSMismatch, name: "PCP", script: "w1 a1:pcp=0", expect: lossless, want: warning},
		{id: rules.QoSMismatch, name: "CNP", script: warm + "c0", expect: lossless, want: warning},
		{id: rules.QoSMismatch, name: "exempt", script: "q0:dscp=0 y0:pcp=0 w1:pcp=-1 a1:dscp=24 c0:dscp=48:pcp=6 w2:cut=256:dscp=11", expect: lossless},
		{id: rules.QoSInconsistent, name: "one way at 0", script: "w1-2 a2:dscp=0", want: warning},
		{id: rules.QoSInconsistent, name: "one default queue", script: "w1-2:dscp=4 a2:dscp=0", want: info},
		{id: rules.QoSInconsistent, name: "MRC resends in their own class", script: "v1-9 v10:dscp=40"},
		{id: rules.QoSInconsistent, name: "two classes", script: "w1-2 a2:dscp=24", want: info},
		{id: rules.QoSInconsistent, name: "CNPs differ by design", script: warm + "c0:dscp=48:pcp=6"},
		{id: rules.DCBXMismatch, name: "PFC elsewhere", script: "d16 " + warm, want: warning},
		{id: rules.DCBXMismatch, name: "agrees", script: "d8 " + warm},
		{id: rules.DCBXMismatch, name: "untagged", script: "d16 :pcp=-1 " + warm},
		{id: rules.OverlayHidesECN, name: "outer Not-ECT", script: ":tos=104 " + warm, want: info},
		{id: rules.OverlayHidesECN, name: "outer CE on Not-ECT", script: ":tos=107:ecn=0 " + warm, want: warning},
		{id: rules.OverlayHidesECN, name: "copied", script: ":tos=106 " + warm},
		{id: rules.SharedSourcePort, name: "one port", script: manyConnections(8, func(int) int { return 1 }), want: info},
		{id: rules.SharedSourcePort, name: "spread", script: manyConnections(8, func(i int) int { return i + 1 })},

		{id: rules.PFCStorm, name: "unbroken", script: strings.Repeat(refresh, 340), want: critical},
		{id: rules.PFCStorm, name: "each expires", script: strings.Repeat("p65535 +399us ", 340)},
		{id: rules.PFCStorm, name: "broken by an XON", script: strings.Repeat(refresh, 200) + "p0 " + strings.Repeat(refresh, 200)},
		{id: rules.PFCStorm, name: "no speed, holds at 100G", script: strings.Repeat(refresh, 340), noSpeed: true, want: warning},
		{id: rules.PFCStorm, name: "no speed, holds only below", script: strings.Repeat("p65535 +999us ", 340), noSpeed: true, want: info},
		{id: rules.PFCIgnored, name: "keeps sending", script: warm + "p65535 w4-30", want: warning},
		{id: rules.PFCIgnored, name: "within the grace", script: warm + "p65535 w4-13 +1ms w14-30"},
		{id: rules.PFCIgnored, name: "another priority", script: warm + "p65535:prio=1 w4-30"},
		{id: rules.PFCIgnored, name: "the pauser's own data", script: warm + "p65535:back w4-30 a4-30"},
		{id: rules.PFCIgnored, name: "untagged", script: ":pcp=-1 " + warm + "p65535 w4-30", want: info},
		{id: rules.PFCWrongPriority, name: "priority 1", script: "p100:prio=1", expect: lossless, want: warning},
		{id: rules.PFCWrongPriority, name: "XON only", script: "p100 p0:prio=1", expect: lossless},
		{id: rules.PFCWithoutECN, name: "much pause", script: warm + strings.Repeat(burst, 20), want: warning},
		{id: rules.PFCWithoutECN, name: "with CNPs", script: warm + "c0 " + strings.Repeat(burst, 20)},
		{id: rules.PFCWithoutECN, name: "little pause", script: warm + strings.Repeat(burst, 20) + "+1s w4 a4"},
		{id: rules.GlobalPause, name: "802.3x", script: "g100", want: warning},
		{id: rules.GlobalPause, name: "PFC", script: "p100"},
	} {
		t.Run(c.id+"/"+c.name, func(t *testing.T) {
			options := analyze.Options{LinkSpeed: 100e9, MaxConnections: 16}
			if c.noSpeed {
				options.LinkSpeed = 0
			}
			findings := rules.Judge(rules.OfCapture(scripted(c.script, options), c.expect))
			if got := worstOf(findings, c.id); got != c.want {
				t.Errorf("severity %q, want %q, in %+v", got, c.want, findings)
			}
			for _, f := range findings {
				if _, documented := rules.Lookup(f.ID); !documented || f.Next == "" || !strings.HasSuffix(f.Summary, ".") || strings.Contains(f.Summary, "%!") {
					t.Errorf("incomplete finding %+v", f)
				}
			}
		})
	}
}

func TestADamagedFileIsNamed(t *testing.T) {
	r := scripted("w1 a1", analyze.Options{})
	r.Capture.Inputs = []capture.Input{{Name: "whole.pcap", Frames: 1}, {Name: "cut.pcap", Frames: 1, Damage: &capture.Damage{Frame: 2, Offset: 99, Cause: "it ends inside a frame", CutShort: true}}}
	findings := rules.Judge(rules.OfCapture(r, rules.Expect{}))
	if len(findings) != 1 || findings[0].ID != rules.FileTruncated || !strings.HasPrefix(findings[0].Summary, "cut.pcap") {
		t.Errorf("got %+v", findings)
	}
}

func TestFindingsAreGrouped(t *testing.T) {
	var onePair, manyPairs strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&onePair, ":conn=%d:port=%d w1-4 n3 w3-4 a4 ", i, i+1)
		fmt.Fprintf(&manyPairs, ":host=%d w1-4 n3 w3-4 a4 ", i)
	}
	findings := rules.Judge(rules.OfCapture(scripted(onePair.String(), analyze.Options{}), rules.Expect{}))
	if len(findings) != 1 || !strings.Contains(findings[0].Summary, "1,000 losses on 1,000 connections") {
		t.Errorf("one host pair gave %+v", findings)
	}
	var count uint64
	findings = rules.Judge(rules.OfCapture(scripted(manyPairs.String(), analyze.Options{}), rules.Expect{}))
	for _, f := range findings {
		count += f.Count
	}
	if len(findings) != 101 || count != 1000 {
		t.Errorf("1,000 host pairs gave %d findings, which count %d", len(findings), count)
	}
}

func TestTheAdviceFitsTheCause(t *testing.T) {
	const warm, silence = "w1-3 a3 ", " +1s w4 +1s w4 +1s w4"
	for _, c := range []struct{ id, script, says, never string }{
		{rules.RetransmitTimeout, warm + "w4 +70ms w4 a4", "70 ms of silence; the nearest ACK timeout is 4.096 us x 2^14 = 67.1 ms", "adaptive"},
		{rules.RetransmitTimeout, warm + "w4 +21ms w4 a4", "adaptive", "Lowering"},
		{rules.RetransmitTimeout, warm + "w4 +17ms w4 a4", "adaptive", "2^"},
		{rules.NoResponse, ":ttl=1 w4" + silence, "TTL of 1", "GID"},
		{rules.NoResponse, "w4" + silence, "route", "TTL"},
		{rules.ReceiverNotReady, warm + "s4 x4 +2ms s4 a4", "post more receives", "page fault"},
		{rules.ReceiverNotReady, warm + "w4 x4 +2ms w4 a4", "page fault", "post more receives"},
		{rules.ReceiverNotReady, warm + "s4 x4 +1s c0:conn=9", "rnr_retry", "min_rnr_timer"},
		{rules.PacketLoss, warm + "w5 n4 w4 w6 a6", "selective repeat", "at least"},
		{rules.PacketLoss, warm + "w5 a5 w9 n6 w6-9 a9", "at least 1 packet", "selective"},
		{rules.CaptureLoss, ":mtu=8 w1 a1:msn=1 w18 a18:msn=3 w35 a35:msn=5", "MTU", "buffer"},
		{rules.CaptureLoss, ":mtu=8 w1 a1:msn=1 w18 a18:msn=18 w35 a35:msn=35", "buffer", "MTU"},
		{rules.OneDirection, "a4 a8 a12", "MTU", "not answering"},
		{rules.ConnectFailed, "q0 +18500ms q1 y0", "18.5 s", "listening"},
	} {
		findings := rules.Judge(rules.OfCapture(scripted(c.script, analyze.Options{}), rules.Expect{}))
		i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.ID == c.id })
		if i < 0 {
			t.Errorf("%s: no %s in %+v", c.script, c.id, findings)
			continue
		}
		if text := fmt.Sprint(findings[i].Summary, findings[i].Details, findings[i].Next); !strings.Contains(text, c.says) || strings.Contains(text, c.never) {
			t.Errorf("%s: want %q and no %q in %s", c.script, c.says, c.never, text)
		}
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
		l := rules.Loop(scripted(text, analyze.Options{}))[0]
		if got := fmt.Sprintf("%s, %s, %s, %s", l.ECT.State, l.Mark.State, l.CNP.State, l.Rate.State); got != want {
			t.Errorf("%.40s: got %s, want %s", text, got, want)
		}
	}
}

func TestEveryRuleIsExplained(t *testing.T) {
	seen := map[string]bool{}
	for _, rule := range rules.Rules() {
		if seen[rule.ID] || rule.Title == "" || rule.Meaning == "" || rule.Test == "" || rule.Next == "" {
			t.Errorf("rule %q is listed twice or lacks a text", rule.ID)
		}
		seen[rule.ID] = true
	}
}
