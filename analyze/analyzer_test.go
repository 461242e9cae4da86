package analyze_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/testkit/script"
)

func analyzeFile(t *testing.T, name string) *analyze.Result {
	t.Helper()
	source, err := capture.Open(t.Context(), []string{name}, capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return analyzeSimulated(t, source)
}

// The ledgers hold what the lab's switch did and what the two kernels counted.
func TestSoftRoCECapturesAgreeWithTheirLedgers(t *testing.T) {
	ledgers, _ := filepath.Glob("../testdata/pcaps/softroce/*/ledger.json")
	if len(ledgers) == 0 {
		t.Fatal("no ledgers")
	}
	for _, path := range ledgers {
		folder := filepath.Dir(path)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			var ledger struct {
				A      map[string]uint64 `json:"counters_a"`
				B      map[string]uint64 `json:"counters_b"`
				Switch map[string]uint64
			}
			data, err := os.ReadFile(path)
			if err == nil {
				err = json.Unmarshal(data, &ledger)
			}
			if err != nil {
				t.Fatal(err)
			}
			atA, atB := analyzeFile(t, folder+"/a.pcap.gz"), analyzeFile(t, folder+"/b.pcap.gz")
			a, b := atA.Totals, atB.Totals
			for _, e := range slices.Concat(atA.Events, atB.Events) {
				if e.Kind == analyze.Reordering && ledger.Switch["swapped"] == 0 {
					t.Errorf("nothing was swapped, but: %+v", e)
				}
			}
			check := func(what string, got, want uint64) {
				if got != want {
					t.Errorf("%s: %d, want %d", what, got, want)
				}
			}
			check("sequence NAKs at b", b.NAKSequence, ledger.B["out_of_seq_request"])
			check("RNR NAKs at b", b.NAKRNR, ledger.B["send_rnr_err"])
			check("capture misses", a.CaptureMissed+b.CaptureMissed, 0)
			check("mirror copies", a.MirrorDuplicates+b.MirrorDuplicates, 0)
			switch name := filepath.Base(folder); {
			case strings.HasPrefix(name, "read-loss"):
				var again uint64 // retries for a packet that was lost once more, which is still one loss
				for _, e := range atA.Events {
					again += max(e.NAKs, 1) - 1
				}
				check("losses before a", a.LossesBefore+again, ledger.A["completer_retry_err"])
				check("losses after b", b.LossesAfter+again, ledger.A["completer_retry_err"])
				check("resends at a", a.ResentRequests, ledger.B["duplicate_request"])
			case strings.HasPrefix(name, "write-loss"):
				check("losses after a", a.LossesAfter, ledger.B["out_of_seq_request"])
				check("losses before b", b.LossesBefore, ledger.B["out_of_seq_request"])
				fallthrough
			default:
				check("resends at a", a.ResentRequests, ledger.Switch["repeated_requests_a_to_b"])
			}
			if ledger.Switch["swapped"] > 0 {
				check("losses at b", b.LossesBefore+b.LossesAfter, 0)
			}
		})
	}
}

func asJSON(t *testing.T, v any) string {
	data, err := json.MarshalIndent(v, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTakingAResultDisturbsNothing(t *testing.T) {
	for _, incident := range scenario.Incidents() {
		t.Run(incident.Name, func(t *testing.T) {
			t.Parallel()
			source, decoder := incident.Scenario.Source(0), decode.NewDecoder(decode.Options{})
			defer source.Close()
			asked, left := analyze.New(analyze.Options{}), analyze.New(analyze.Options{})
			var p decode.Packet
			for n := range 20_000 {
				record, err := source.Next()
				if err != nil {
					break
				}
				decoder.Decode(record, &p)
				left.Add(&p)
				if mark := asked.Add(&p); mark&(analyze.MarkAfterGap|analyze.MarkLate) != 0 && n%4 == 0 || n%499 == 0 {
					asked.Result()
				}
			}
			if diff := cmp.Diff(asJSON(t, left.Result()), asJSON(t, asked.Result())); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestExpiryKeepsTheCounts(t *testing.T) {
	packets := script.Packets("w1-4 w6 n5 w5-6 a6 w1:ce:conn=1:port=1 a1:conn=1:port=1 c0:conn=1 +1s w700000:conn=2 a700000:conn=2")
	expired, kept := analyze.New(analyze.Options{MaxConnections: 2}), analyze.New(analyze.Options{})
	for i := range packets {
		expired.Expire(packets[i].Time - int64(time.Second/2))
		expired.Add(&packets[i])
		kept.Add(&packets[i])
	}
	if diff := cmp.Diff(asJSON(t, kept.Result()), asJSON(t, expired.Result())); diff != "" {
		t.Error(diff)
	}
}

func TestBoundsLeaveTheTotalsExact(t *testing.T) {
	var text strings.Builder
	for conn := range 10 {
		fmt.Fprintf(&text, ":conn=%d:port=%d w1-4 n3 w3-4 a4 ", conn, 1+conn)
	}
	r := play(text.String(), analyze.Options{MaxConnections: 4, Rows: 2})
	want := analyze.Omitted{Connections: 2, Events: 2, UntrackedFrames: 6 * 8}
	if r.Omitted != want || r.Totals.RoCEFrames != 80 || r.Totals.NAKSequence != 10 || r.Totals.LossesAfter != 4 {
		t.Errorf("omitted %+v, totals %+v", r.Omitted, r.Totals)
	}
}

func TestSelection(t *testing.T) {
	const text = "w1 a1 w2 a2 :conn=1:host=1 +1ms w900 a900 w901 a901"
	for name, c := range map[string]struct {
		options analyze.Options
		frames  uint64
	}{
		"host":                 {analyze.Options{Hosts: []netip.Prefix{netip.MustParsePrefix("10.0.0.3/32")}}, 4},
		"network":              {analyze.Options{Hosts: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}}, 8},
		"the responder's QP":   {analyze.Options{QPs: []uint32{script.ResponderQP}}, 4},
		"the requester's QP":   {analyze.Options{QPs: []uint32{script.RequesterQP}}, 3}, // its partner is unknown until the first ACK
		"from an offset":       {analyze.Options{From: analyze.Moment{Offset: time.Millisecond}}, 4},
		"up to a time of day":  {analyze.Options{To: analyze.Moment{At: time.Unix(1_700_000_000, 2500)}}, 2},
		"a QP that is nowhere": {analyze.Options{QPs: []uint32{7}}, 0},
	} {
		if got := play(text, c.options).Totals; got.RoCEFrames != c.frames || got.RoCEFrames+got.Unselected != got.Frames {
			t.Errorf("%s: kept %d and left out %d, want %d kept", name, got.RoCEFrames, got.Unselected, c.frames)
		}
	}
}

// cancelAfter ends a context once it has yielded some frames.
type cancelAfter struct {
	capture.Source
	left   int
	cancel func()
}

func (c *cancelAfter) Next() (*capture.Record, error) {
	if c.left--; c.left == 0 {
		c.cancel()
	}
	return c.Source.Next()
}

func TestAnInterruptedRunReportsWhatItRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	source := &cancelAfter{scenario.Incidents()[0].Scenario.Source(0), 100, cancel}
	defer source.Close()
	r, err := analyze.Run(ctx, source, analyze.Options{})
	if err != nil || !r.Capture.Interrupted || r.Totals.Frames < 99 || r.Totals.Frames > 2000 {
		t.Errorf("error %v, result %+v", err, r)
	}
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	round := script.Packets("f0 m1-2 l3:ce a3 c0 r4 F4 M5-6 L7 t8 T8 w9-12 n11 w11-12 a12 p100")
	a := analyze.New(analyze.Options{Rows: 1})
	step := func() {
		for i := range round {
			round[i].Time += int64(time.Millisecond)
			if round[i].Opcode != bth.CNP {
				round[i].PSN = round[i].PSN.Add(13)
			}
			a.Add(&round[i])
		}
	}
	for range 5000 {
		step()
	}
	if allocations := testing.AllocsPerRun(1000, step); allocations > 0 {
		t.Errorf("%v allocations for %d frames", allocations, len(round))
	}
}

// FuzzAnalyzer plays arbitrary packets on a few connections. Each takes four bytes.
func FuzzAnalyzer(f *testing.F) {
	dice := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		seed := make([]byte, 4*dice.IntN(200))
		for i := range seed {
			seed[i] = byte(dice.Uint32())
		}
		f.Add(seed)
	}
	const letters = "wwsvfmlrrtuOFMLaaTnnxzcqyjkKpgd"
	extras := []string{"", "", "", ":ce", ":icrc=1", ":icrc=2", ":cut=256", ":back", ":conn=1", ":conn=1:port=9", ":ttl=3", ":mtu=4096", ":len=1", ":len=2000000000", ":id=%d", ":host=1"}
	f.Fuzz(func(t *testing.T, data []byte) {
		var text strings.Builder
		psn := 0
		for ; len(data) >= 4; data = data[4:] {
			psn = (psn + []int{1, 1, 0, -1, 2, -3, 9, 1 << 22}[data[1]%8]) & (1<<24 - 1)
			extra := strings.Replace(extras[int(data[2])%len(extras)], "%d", fmt.Sprint(data[3]), 1)
			fmt.Fprintf(&text, "%s %c%d%s ", []string{"", "", "", "", "+1ms", "+1s", "-1s", "+900h"}[data[3]%8], letters[int(data[0])%len(letters)], psn, extra)
		}
		a := analyze.New(analyze.Options{Rows: 8, MaxConnections: 3, LinkSpeed: uint64(psn%2) * 100e9})
		var roce uint64
		for i, p := range script.Packets(text.String()) {
			if mark := a.Add(&p); p.Kind == decode.RoCE && mark&analyze.MarkCopy == 0 {
				roce++
			}
			if i%50 == 49 {
				a.Result()
				a.Expire(p.Time - int64(time.Second))
			}
		}
		r := a.Result()
		if r.Totals.RoCEFrames != roce || r.Totals.ResentRequests > roce || r.Totals.PairedConnections > r.Totals.Connections {
			t.Errorf("%d RoCE frames gave %+v", roce, r.Totals)
		}
		if first, again := asJSON(t, r), asJSON(t, a.Result()); first != again {
			t.Errorf("a second result differs: %s", cmp.Diff(first, again))
		}
	})
}
