package rules_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const countedCaptures = "../../testdata/pcaps"

func countedResult(t *testing.T, path string) *analyze.Result {
	t.Helper()
	source, err := capture.Open(t.Context(), []string{filepath.Join(countedCaptures, path+".pcap.gz")}, capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	result, err := analyze.Run(t.Context(), source, analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func withCounters(result *analyze.Result, parties []*counters.Party) []finding.Finding {
	var given []reconcile.Given
	for _, party := range parties {
		given = append(given, reconcile.Given{Party: party})
	}
	points := []reconcile.Point{{Result: result}}
	facts := rules.OfCapture(result, rules.Expect{})
	facts.Parties, facts.Placed = parties, reconcile.All(given, points)
	return rules.Judge(facts)
}

// The kernel's own counters, from either end, add no alarm to a capture from either end.
func TestSoftRoCECountersAgree(t *testing.T) {
	runs, err := os.ReadDir(filepath.Join(countedCaptures, "softroce"))
	if err != nil {
		t.Fatal(err)
	}
	for _, run := range runs {
		party := func(host string) *counters.Party {
			prefix := filepath.Join(countedCaptures, "softroce", run.Name(), host)
			before, err := formats.ReadDumps(prefix + ".before.txt")
			if err != nil {
				t.Fatal(err)
			}
			after, _ := formats.ReadDumps(prefix + ".after.txt")
			parties, _ := counters.Diff(host, before, after)
			return parties[0]
		}
		for _, point := range []string{"a", "b"} {
			result := countedResult(t, filepath.Join("softroce", run.Name(), point))
			for _, parties := range [][]*counters.Party{{party("a")}, {party("b")}, {party("a"), party("b")}} {
				want := countedIDs(rules.Judge(rules.OfCapture(result, rules.Expect{})))
				if strings.HasPrefix(run.Name(), "uc-loss") && point == "b" && parties[len(parties)-1].Point == "b" {
					want = strings.Replace(want, "unexplained-gap", "packet-loss", 1)
				}
				if got := countedIDs(withCounters(result, parties)); got != want {
					t.Errorf("%s at %s, counters of %s: got %q, want %q", run.Name(), point, parties[0].Point, got, want)
				}
				for _, p := range parties {
					if len(p.Addresses) > 0 && !strings.HasSuffix(p.Addresses[0].String(), map[string]string{"a": "1", "b": "2"}[p.Point]) {
						t.Errorf("%s at %s: took %s for %v", run.Name(), point, p.Point, p.Addresses)
					}
				}
			}
		}
	}
}

func TestMismatch(t *testing.T) {
	// At b, this capture has 98 packets from b, 18 of them NAKs, and 1,518 to it.
	result := countedResult(t, "softroce/write-loss/b")
	for text, want := range map[string]bool{
		"sent_pkts +98 rcvd_pkts +1518 out_of_seq_request +18":    false,
		"sent_pkts +980 rcvd_pkts +15180 out_of_seq_request +300": false,
		"sent_pkts +98 rcvd_pkts +1518 out_of_sequence +250":      false,
		"sent_pkts +98 rcvd_pkts +1518 out_of_seq_request +40":    true,
		"sent_pkts +98 rcvd_pkts +1518 out_of_seq_request +9":     true,
		"sent_pkts +98 rcvd_pkts +1518 send_rnr_err +3":           true,
		"sent_pkts +50 rcvd_pkts +1518":                           true,
		"sent_pkts 7 rcvd_pkts 7":                                 true,
		"out_of_sequence 0 packet_seq_err 0":                      true,
		// The capture lasts over two seconds.
		"sent_pkts +50 rcvd_pkts +800\n[1790000000>1790000001]": false,
		"sent_pkts +50 rcvd_pkts +800\n[1790000000>1790000009]": true,
	} {
		ids := countedIDs(withCounters(result, countedParties(t, "=link rxe0/1 "+text)))
		if strings.Contains(ids, rules.CounterMismatch) != want {
			t.Errorf("%s: got %s", text, ids)
		}
	}
}

// oneWayGap is a capture of 100 requests with no ACKs, and a gap of three.
func oneWayGap() *analyze.Result {
	route := analyze.Route{Src: netip.MustParseAddr("192.0.2.1"), Dst: netip.MustParseAddr("192.0.2.2")}
	gap := &analyze.Tally{Count: 1, Connections: 1, Packets: 3, First: analyze.Event{Route: route}, Worst: analyze.Event{Route: route}}
	return &analyze.Result{
		Capture: analyze.Capture{Inputs: []capture.Input{{Name: "x"}}, Start: stats.Some[int64](1), Duration: 5e9},
		Totals:  analyze.Totals{Frames: 100, RoCEFrames: 100, Hosts: 2, Connections: 1},
		Flows:   []analyze.Flow{{Route: route, Frames: 100, Reliable: true, Incidents: map[analyze.EventKind]*analyze.Tally{analyze.UnexplainedGap: gap}}},
	}
}

func TestCountersSettle(t *testing.T) {
	noCNP, empty := countedResult(t, "softroce/ce-without-cnp/b"), &analyze.Result{}
	paused := scripted("w1-99 a99 "+strings.Repeat("p9000 +99us ", 20), analyze.Options{LinkSpeed: 100e9})
	paused.Capture.Inputs = []capture.Input{{Name: "x"}}
	unheeded := scripted(underCNPs("", ""), analyze.Options{LinkSpeed: 25e9})
	unheeded.Capture.Inputs = paused.Capture.Inputs
	for _, c := range []struct {
		name   string
		result *analyze.Result
		text   string
		want   string
		says   string // somewhere in the findings
	}{
		{"a gap, and flat counters", oneWayGap(), "out_of_sequence 4 packet_seq_err 4", "i:capture-loss", "Settled by the counters"},
		{"flat, but over less time", oneWayGap(), "out_of_sequence 4 packet_seq_err 4\n[1790000000>1790000001]", "unexplained-gap", ""},
		{"flat, but of the wrong role", oneWayGap(), "sent_pkts +103 out_of_sequence 4", "unexplained-gap", ""},
		{"no error counters", oneWayGap(), "np_cnp_sent 4", "unexplained-gap", ""},
		{"the receiver got them", oneWayGap(), "rcvd_pkts +103", "i:capture-loss", "just that many more"},
		{"the receiver did not", oneWayGap(), "rcvd_pkts +100 sent_pkts +9 out_of_seq_request +1", "packet-loss", "did not get these"},
		{"errors in a longer window", oneWayGap(), "rcvd_pkts +900 sent_pkts +90 out_of_seq_request +1", "packet-loss unexplained-gap", "may be real"},
		{"an empty capture of traffic", empty, "sent_pkts +9", "no-roce", "blind"},
		{"an empty capture of none", empty, "sent_pkts 9", "no-roce", "nothing to capture"},
		{"CNPs that the capture missed", noCNP, "rcvd_pkts +480 np_cnp_sent +9", "i:ce-without-cnp", "did send 9 CNPs"},
		{"no CNP by either account", noCNP, "rcvd_pkts +480 np_cnp_sent 9", "ce-without-cnp", ""},
		{"ECN that acts out of sight", paused, "rcvd_pkts +99 np_cnp_sent +9", "i:pfc-without-ecn pfc-excess", "did count marks or CNPs"},
		{"no ECN by either account", paused, "rcvd_pkts +99 np_cnp_sent 9", "pfc-excess pfc-without-ecn", ""},
		{"a sender that handles its CNPs", unheeded, "sent_pkts +9000 rp_cnp_handled +99 rp_cnp_ignored 0", "cnp-ignored", "rate-reduction settings"},
	} {
		findings := slices.DeleteFunc(withCounters(c.result, countedParties(t, "=link x/1 "+c.text)), func(f finding.Finding) bool { return f.ID == rules.OneDirection || f.ID == rules.Bottleneck })
		if got := countedIDs(findings); got != c.want || !strings.Contains(fmt.Sprint(findings), c.says) {
			t.Errorf("%s: got %q, want %q with %q: %+v", c.name, got, c.want, c.says, findings)
		}
	}
}

// A sniffer's overruns raise out_of_buffer with no RNR NAK on the wire.
func TestOverrunsAccuseNobody(t *testing.T) {
	const text = "=link mlx5_0/1 port_rcv_packets +1518 port_xmit_packets +98 out_of_sequence +18 out_of_buffer +500"
	result := countedResult(t, "softroce/write-loss/b")
	if ids := countedIDs(withCounters(result, countedParties(t, text))); !strings.Contains(ids, "i:receiver-not-ready") || strings.Contains(ids, rules.CounterMismatch) {
		t.Errorf("with no word of a sniffer: got %q", ids)
	}
	result.Capture.Inputs[0].Attachments = map[string][]byte{provenance.Attachment: provenance.Note{Sniffer: true}.Encode()}
	if ids := countedIDs(withCounters(result, countedParties(t, text))); strings.Contains(ids, rules.ReceiverNotReady) || !strings.Contains(ids, rules.PacketLoss) {
		t.Errorf("with a sniffer: got %q", ids)
	}
}

func TestCountersKeepTheirOwnFindings(t *testing.T) {
	result := countedResult(t, "softroce/write-loss/b")
	c := result.Connections[0]
	log := fmt.Sprintf("leaf=# sPort Src IP:Port Dst IP:Port Severity Drop reason\n[>1] [>swp4] [>%s:%d] [>%s:4791] [>Warn] [>WRED]", c.Src, c.SrcPort, c.Dst)
	findings := withCounters(result, countedParties(t, log, "a=link mlx5_0/1 roce_adp_retrans +900"))
	if ids := countedIDs(findings); strings.Count(ids, rules.PacketLoss) != 1 || !strings.Contains(ids, rules.RetransmitTimeout) {
		t.Fatalf("got %q", ids)
	}
	loss := findings[slices.IndexFunc(findings, func(f finding.Finding) bool { return f.ID == rules.PacketLoss })]
	if len(loss.Evidence.Frames) == 0 || len(loss.Evidence.Lines) != 1 || loss.Culprit != "leaf" || !strings.Contains(fmt.Sprint(loss.Details), fmt.Sprintf("QP %#x", c.DstQP)) {
		t.Errorf("the switch's log did not join the packets: %+v", loss)
	}
}

func TestPauseUnseen(t *testing.T) {
	for _, c := range []struct {
		capture, text string
		want          bool
	}{
		{"softroce/ud-clean/a", "rx_prio3_pause: +9", true},
		{"softroce/ud-clean/a", "Port Tx PFC3\nEthernet0 +9", true},
		{"softroce/ud-clean/a", "rx_prio3_pause: 9", false},
		{"modelled/pfc-bursts/tap", "rx_prio3_pause: +9", false},
	} {
		if ids := countedIDs(withCounters(countedResult(t, c.capture), countedParties(t, "="+c.text))); strings.Contains(ids, rules.PFCUnseen) != c.want {
			t.Errorf("%s with %q: got %q", c.capture, c.text, ids)
		}
	}
}
