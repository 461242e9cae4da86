package rules_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// largestGap returns the reason that an inconclusive verdict would name, or "".
func largestGap(r *analyze.Result) string {
	if gaps := rules.OfCapture(r, rules.Expect{}).Coverage().Gaps; len(gaps) > 0 {
		return gaps[0].Reason
	}
	return ""
}

func TestAnAllClearIsEarned(t *testing.T) {
	const healthy = "w1-99 a99 "
	pausedFor := func(ms int) string { return strings.Repeat("p65535 +249us ", 4*ms) }
	damage := func(compression string, cutShort bool) func(*analyze.Result) {
		return func(r *analyze.Result) {
			r.Capture.Inputs = []capture.Input{{Frames: 100, Compression: compression, Damage: &capture.Damage{CutShort: cutShort}}}
		}
	}
	for _, c := range []struct {
		name, script, want string
		edit               func(*analyze.Result)
	}{
		{name: "healthy", script: healthy},
		{name: "a ragged end", script: healthy + "w100-110 w7000:conn=1:port=1"},
		{name: "a new host at the very end", script: healthy + "w1:host=1"},
		{name: "headers only", script: ":cut=128 " + healthy},
		{name: "a killed capture", script: healthy, edit: damage("", true)},
		{name: "a few misses", script: healthy + "w101 a101"},
		{name: "a little UC", script: healthy + "u1:conn=1"},
		{name: "a short wait in a pause", script: healthy + "w100 " + pausedFor(60) + "a100"},
		{name: "a stall that a storm tells of", script: healthy + "w100 " + pausedFor(110) + "a100"},

		{name: "empty", want: "nothing-judged"},
		{name: "damaged", script: healthy, edit: damage("", false), want: "damaged"},
		{name: "a gzip that stops", script: healthy, edit: damage("gzip", true), want: "damaged"},
		{name: "one answer cut off", script: healthy + "w100 n100:bth", want: "clipped"},
		{name: "one direction", script: "w1-99", want: "one-direction"},
		{name: "a silent host", script: "w1-999 a999 w1-9:host=1", want: "one-direction"},
		{name: "one message to a silent host", script: healthy + "w1:host=1 +5ms w100 a100", want: "one-direction"},
		{name: "look-alikes", script: healthy + ":port=0 w5000-5009:conn=1 w5000-5009:conn=2 a5009:conn=1 a5009:conn=2", want: "unpaired"},
		{name: "mostly UC", script: healthy + "u1-99:conn=1", want: "unreliable"},
		{name: "MRC", script: "v1-99", want: "mrc"},
		{name: "only CNPs", script: "c0", want: "no-connection"},
		{name: "many misses", script: healthy + "w120 a120", want: "missed"},
		{name: "one long gap", script: "w1-30000 a30000 w31001 a31001", want: "long-gap"},
		{name: "one dead queue pair", script: healthy + "w7000:conn=1:port=1 +2ms w100 a100", want: "unanswered"},
		{name: "a NAK at the end", script: healthy + "w101 n100", want: "open-nak"},
		{name: "a stall beside a shorter pause", script: healthy + "w100 " + pausedFor(60) + "+50ms a100", want: "paused-stall"},
		{name: "interrupted", script: healthy, edit: func(r *analyze.Result) { r.Capture.Interrupted = true }, want: "interrupted"},
		{name: "too many connections", script: manyConnections(17, func(i int) int { return i + 1 }), want: "connection-limit"},
		{name: "too many pause senders", script: healthy, edit: func(r *analyze.Result) { r.Omitted.PauseFrames = 1 }, want: "pause-limit"},
		{name: "too many flows", script: healthy, edit: func(r *analyze.Result) { r.Omitted.Flows = 1 }, want: "flow-limit"},
		{name: "too many markings", script: healthy, edit: func(r *analyze.Result) { r.Omitted.Classes = 1 }, want: "class-limit"},
		{name: "too many tallies", script: healthy, edit: func(r *analyze.Result) { r.Unjudged.Events = 1 }, want: "event-limit"},
		{name: "too many connects", script: healthy, edit: func(r *analyze.Result) { r.Unjudged.Handshakes = 1 }, want: "handshake-limit"},
	} {
		r := scripted(c.script, analyze.Options{MaxConnections: 16})
		if c.edit != nil {
			c.edit(r)
		}
		if got := largestGap(r); got != c.want {
			t.Errorf("%s: the largest gap is %q, want %q", c.name, got, c.want)
		}
	}
}

// A capture that holds a fault is spoiled so that the fault may not be read. It must then never pass for healthy.
func TestASpoiledFaultIsNeverClean(t *testing.T) {
	packed, err := os.ReadFile("../../testdata/pcaps/softroce/write-loss/b.pcap.gz")
	if err != nil {
		t.Fatal(err)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	plain, err := io.ReadAll(unpacker)
	if err != nil {
		t.Fatal(err)
	}
	overwritten := func(data []byte, at int, with []byte) []byte {
		data = slices.Clone(data)
		copy(data[at:], with)
		return data
	}
	for at := 100; at < 6000; at += 331 {
		for name, data := range map[string][]byte{
			"zeroed":       overwritten(plain, at, make([]byte, 512)),
			"overwritten":  overwritten(plain, at, bytes.Repeat([]byte{0xa5}, 512)),
			"gzip cut":     packed[:at+1000],
			"gzip flipped": overwritten(packed, at, []byte{packed[at] ^ 4}),
		} {
			file := filepath.Join(t.TempDir(), "spoiled.pcap")
			if err := os.WriteFile(file, data, 0o600); err != nil {
				t.Fatal(err)
			}
			source, err := capture.Open(t.Context(), []string{file}, capture.Options{})
			if err != nil {
				continue // refused, which is no all-clear
			}
			r, err := analyze.Run(t.Context(), source, analyze.Options{})
			_ = source.Close()
			if err == nil && largestGap(r) == "" && !finding.Reaches(rules.Judge(rules.OfCapture(r, rules.Expect{})), finding.Warning) {
				t.Errorf("%s at byte %d: clean after %d frames", name, at, r.Totals.Frames)
			}
		}
	}
}
