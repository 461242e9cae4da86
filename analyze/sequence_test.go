package analyze_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/testkit/script"
)

func play(text string, options analyze.Options) *analyze.Result {
	a := analyze.New(options)
	for _, p := range script.Packets(text) {
		a.Add(&p)
	}
	return a.Result()
}

// story writes each event as "kind side PSN xPackets", with "/N" for the packets resent.
func story(r *analyze.Result) string {
	var parts []string
	for _, e := range r.Events {
		part := strings.TrimSpace(fmt.Sprintf("%s %s", e.Kind, e.Side)) + fmt.Sprintf(" %d x%d", e.PSN, e.Packets)
		if e.Resent > 0 {
			part += fmt.Sprintf("/%d", e.Resent)
		}
		parts = append(parts, part)
	}
	slices.Sort(parts)
	return strings.Join(parts, "; ")
}

func TestEveryGapGetsItsAnswer(t *testing.T) {
	const warm = "w1 a1 w2 a2 w3 a3 " // pairs the connection, past the packets that could be a mirror's first copies
	for _, c := range []struct {
		name, script, want string
		resent             uint64
	}{
		{"in order", "w4-9 a9", "", 0},
		{"coalesced ACKs", "w4-20 a11 a20", "", 0},
		{"lost before", "w4 w6-8 n5 w5-8 a8", "loss before 5 x1/4", 4},
		{"two gaps, one go-back", "w4 w6 w8 n5 w5-8 a8", "loss before 5 x2/4", 4},
		{"lost after", "w4-8 n5 w5-8 a8", "loss after 5 x1/4", 4},
		{"lost again in the round", "w4-8 n5 w5-6 w8 n7 w7-8 a8", "loss after 5 x1/3; loss before 7 x1/2", 5},
		{"missed by the capture", "w4 w7-8 a8", "capture-miss 5 x2", 0},
		{"missed, and lost further up", "w4 w7-9 n6 w6-9 a9", "capture-miss 5 x1; loss before 6 x1/4", 4},
		{"the file ends first", "w4 w6", "open-gap 5 x1", 0},
		{"NAKed as the file ends", "w4 w6 n5", "open-gap 5 x1", 0},
		{"NAKed, and no late packet follows", "w4 w6-30 n5", "loss before 5 x1", 0},
		{"late at no cost", "w4 w6 w5 w7 a7", "reordering before 5 x1", 0},
		{"late, after its NAK", "w4 w6 n5 w5 w7 n6 w5-7 a7", "reordering before 5 x1/3", 3},
		{"late as the last of a burst", "w4 w6 w5 n5 w5-6 a6", "reordering before 5 x1/2", 2},
		{"a swap inside a round", "w4-9 n5 w5 w7 w6 w8-9 n6 n7 w6-9 a9", "loss after 5 x1/5; reordering before 6 x1/4", 9},
		{"a swap at the start of a round", "w4-9 n5 w6 w5 w7-9 a9", "loss after 5 x1/5; reordering before 5 x1", 5},
		{"swapped further on", "w4-8 n5 n6 w5-8 a8", "reordering after 5 x1/4", 4},
		{"each NAK of a swap brings a round", "w4-8 n5 n6 w5-6 w6-8 a8", "reordering after 5 x1/5", 5},
		{"selective repeat, by the IP ID", "w4:id=4 w6:id=6 w7:id=7 n5 w5:id=8 w8:id=9 a8", "loss before 5 x1/1", 1},
		{"late, by the IP ID", "w4:id=4 w6:id=6 w7:id=7 n5 w5:id=5 w6:id=8 w7:id=9 a7", "reordering before 5 x1/2", 2},
		{"selective repeat, by the ACK", "w4 w6-7 n5 w5 w8 a8", "loss before 5 x1/1", 1},
		{"selective repeat of two gaps", "w4 w6 n5 w8 n7 w9 w5 w7 w10 a10", "loss before 5 x1/1; loss before 7 x1/1", 2},
		{"selective repeat at the sender", "w4-9 n5 n7 w5 w7 w10 a10", "loss after 5 x1/1; loss after 7 x1/1", 2},
		{"selective repeat of neighbours", "w4-9 n5 n6 w5-6 w10 a10", "loss after 5 x1/1; loss after 6 x1/1", 2},
		{"sprayed, with one loss", "w5 w4 w6 a6 w9 w7 w10 n8 w12 w8 w11 a12", "loss before 8 x1/1; reordering before 11 x1; reordering before 4 x1; reordering before 7 x1", 1},
		{"late, or resent and its successor lost", "w4 w6 n5 w5 w7 n6 w6-7 a7", "unexplained-resend 5 x1/2", 2},
		{"a lost READ is one packet", "r4 F4 M5-6 L7 w12 n8 r8 w12 F8 M9-10 L11 a12", "loss before 8 x1/2", 2},
		{"misses are not among the lost", "w4 w9 a9 w14 n10 w10-14 a14", "capture-miss 5 x4; loss before 10 x1/5", 5},
		{"nor those that show only later", "w8 n4 w4-8 a8 w12 a12", "capture-miss 9 x3; loss before 4 x1/5", 5},
		{"a capture that misses packets may miss a NAK", "w5 a5 w6-8 +67ms w6-8 a8", "capture-miss 4 x1; unexplained-resend 6 x1/3", 3},
		{"but none can come for the last packet", "w5 a5 w6 +67ms w6 a6", "capture-miss 4 x1; timeout 6 x1/1", 1},
		{"an RNR NAK that the capture missed", "s4-5 x4 n4 +2ms s4-5 a5 s6 s8 n6 +2ms s6-8 a8", "rnr 4 x1/2; unexplained-resend 6 x1/3", 5},
		{"each copy is answered", "w4 +10ms w4 +20ms a4 +10ms a4", "spurious-resend 4 x1/1", 1},
		{"each copy of a READ is answered", "r4:len=9 +8ms r4:len=9 +20ms O4:len=9 +8ms O4:len=9", "spurious-resend 4 x1/1", 1},
		{"the copies' ACKs come together", "w4 +10ms w4 a4 a4", "timeout 4 x1/1", 1},
		{"early retries are no dead peer", "w4 +4ms w4 +4ms w4", "timeout 4 x1/2", 2},
		{"a new request on a READ's PSN", "r4 F4 M5-6 L7 +1ms s7 a7 s8 a8", "protocol-error 7 x1", 0},
		{"a SEND on a WRITE's PSN", "s3 a3", "protocol-error 3 x1", 0},
		{"READs counted by a larger MTU", "r4:len=16384 r8:len=16384 F4 M5-18 L19", "mtu-mismatch 8 x1", 0},
		{"READs counted by a smaller MTU", ":mtu=4096:len=8192 r4 r12 r20 F4 L5 n6", "mtu-mismatch 12 x1", 0},
		{"full packets of two sizes", "f4 l5 a5 f90:back:mtu=4096", "mtu-mismatch 90 x1", 0},
		{"unanswered to the end", "w4-5 +1s c0:conn=9", "stall 4 x2", 0},
		{"unanswered past its round trips only", "w4 +5ms c0:conn=9", "unanswered 4 x1", 0},
		{"in flight at the end", "w4 +20us c0:conn=9", "", 0},
		{"it asked for no answer", "w4:quiet +1s c0:conn=9", "", 0},
		{"disconnected", "w4 k0 K0 +1s c0:conn=9", "", 0},
		{"answered late", "w4 +1s a4", "stall 4 x1", 0},
		{"a message that never ends", ":quiet f4 m5 +1s c0:conn=9", "stall 6 x1", 0},
		{"a message that goes on", "f4:quiet +1s l5 a5", "stall 5 x1", 0},
		{"a message that rests", "f4:quiet +90ms l5 a5", "", 0},
		{"READ data that never ends", "r4 F4 M5 +1s c0:conn=9", "stall 6 x1", 0},
		{"a capture that stalls", "+30ms w90004 a90004", "capture-miss 4 x90000", 0},
		{"timeout", "w4-5 +67ms w4-5 a5", "timeout 4 x1/2", 2},
		{"a timeout that crosses its ACK", "w4-5 +67ms a5 w4-5 a5", "timeout 4 x1/2", 2},
		{"idle is no timeout", "w4 a4 +67ms w5 a5", "", 0},
		{"a NAK explains the wait", "w4-6 n5 +67ms w5-6 a6", "loss after 5 x1/2", 2},
		{"a slow sender rests within a gap", "w4 w7-8 n5 w5 +2ms w6-8 a8", "loss before 5 x2/4", 4},
		{"a slow sender rests within a round", "w4 w6-8 n5 w5-6 a6 +200ms w7-8 a8", "loss before 5 x1/4", 4},
		{"dead peer", "w4 +67ms w4 +67ms w4", "no-response 4 x1/2", 2},
		{"answered in the end", "w4 +67ms w4 +67ms w4 a4", "timeout 4 x1/2", 2},
		{"RNR and its sequence NAK", "w4-6 x4 n4 +2ms w4-6 a6", "rnr 4 x1/3", 3},
		{"a backlog of RNR NAKs", "w4 x4 x4 x4 x4 x4 x4 +20ms w4 a4 +20ms w4 +20ms w4 +20ms w4 +20ms w4 +20ms w4", "rnr 4 x1/6", 6},
		{"loss after an RNR", "w4-6 x4 +2ms w4-8 n7 w7-8 a8", "loss after 7 x1/2; rnr 4 x1/3", 5},
		{"fatal", "w4-5 z5", "fatal-nak 5 x1", 0},
		{"no reason in sight", "w4-9 w6-9 a9", "unexplained-resend 6 x1/4", 4},
		{"black hole at the sender", "f4 m5 l6 n4 f4 m5 l6 +1s f4 m5 l6 +1s f4 m5 l6", "black-hole after 4 x1/9", 9},
		{"black hole at the receiver", "l6 n4 l6 +1s l6 +1s l6", "black-hole before 4 x2/3", 3},
		{"no smaller packet followed", "w4-6 n4 w4-6 +1s w4-6 +1s w4-6", "loss after 4 x1/3; no-response 4 x1/6", 9},
		{"corrupted", ":icrc=1 w4 w5:icrc=2 w6 n5 w5-6 a6", "corrupted before 5 x1/2", 2},
		{"corrupted in its PSN", ":icrc=1 w4 w900000:icrc=2 w6 n5 w5-6 a6", "corrupted before 900000 x1; loss before 5 x1/2", 2},
		{"trimmed", "w4 w5:cut=256:dscp=11 w6 n5 w5-6 a6", "trimmed before 5 x1/2", 2},

		{"READs take their span", "r4 r8 F4 M5-6 L7 F8 M9-10 L11 w12 a12", "", 0},
		{"READ data lost before", "r4 F4 M6 L7 r5:len=3072 F5 M6 L7 w8 a8", "loss before 5 x1/3", 1},
		{"READ data lost after", "r4 F4 M5-6 L7 r5:len=3072 M5-6 L7 w8 a8", "loss after 5 x1/3", 1},
		{"the end of a READ lost", "r4 F4 M5-6 +67ms r7:len=1024 +9us O7 w8 a8", "loss before 7 x1/1", 1},
		{"a slow requester lost the first data", "r4 F4 M5-6 L7 +3ms r4 F4 M5-6 L7 w8 a8", "loss after 4 x1/4", 1},
		{"the only data lost", "r4:len=9 O4:len=9 +3ms r4:len=9 O4:len=9 w5 a5", "loss after 4 x1/1; timeout 4 x1", 1},
		{"READ data resent sooner than the first came", "+1s r4 +9ms F4 M6 L7 r5:len=3072 M5-6 L7 w8 a8", "loss before 5 x1/3", 1},
		{"READ data missed", "r4 F4 M6 L7 r8 F8 M9-10 L11", "capture-miss 5 x1", 0},
		{"a READ request missed", "r4 F4 M5-6 L7 F8 M9-10 L11 r12 F12 M13-14 L15", "capture-miss 8 x1", 0},
		{"READ data overtaken by an ACK", "r4:len=9 w5 a5 O4:len=9 r4:len=9 w5 O4:len=9 a5", "reordering before 4 x1/1", 2},
		{"a READ never answered", "r4 +67ms r4 F4 M5-6 L7", "timeout 4 x1/1", 1},
		{"a repeated WRITE's ACK draws a retry", "r4 w8 r9 F4 M6 L7 a8 F9 M10-11 L12 r5:len=3072 w8 r9 F5 M6 L7 a12 F9 M10-11 L12 r9 F9 M10-11 L12", "loss before 5 x1/11", 4},
		{"atomics", "t4 t5 T4 T5", "", 0},
		{"an atomic result lost", "t4 t5 T5 t4 t5 T4 T5", "loss 4 x1", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := play(warm+c.script, analyze.Options{})
			if got := story(r); got != c.want || r.Totals.ResentRequests != c.resent {
				t.Errorf("got %q with %d resent requests, want %q with %d", got, r.Totals.ResentRequests, c.want, c.resent)
			}
		})
	}
}

func TestPartialViews(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"across the wrap", "w16777213 a16777213 w16777214-16777215 w16777217-16777218 n0 w0-2 a2", "loss before 0 x1/3"},
		{"UC has no answers", "u1-3 u6-30", "unexplained-gap 4 x2"},
		{"UC out of order", "u1 u3 u2 u4", "reordering before 2 x1"},
		{"one direction, a gap", "w1-3 w5-30", "unexplained-gap 4 x1"},
		{"one direction, a gap at the end", "w1-30 w32", "open-gap 31 x1"},
		{"one direction, a gap that a resend fills", "w1-3 w5-7 w4-9", "loss before 4 x1/4"},
		{"one direction, a resend", "w1-9 w5-12", "unexplained-resend 5 x1/5"},
		{"answers alone", "a1 a4 n5 a9", "loss 5 x1"},
		{"READs alone, with the MTU unknown", "r0 r4 r8 r12", ""},
		{"the MTU shows a missing READ", "r0 r8 F0 M1-2 L3 F4 M5-6 L7 F8", "capture-miss 4 x1"},
		{"the first two swapped", "w2 w1 w3-5 a5", "reordering before 1 x1"},
		{"begun before a NAK's slow resend", "w8-9 n5 w5 +2ms w6-9 a9", "loss 5 x1/5"},
		{"begun at a NAK", "n5 w5-9 a9", "loss after 5 x1"},
		{"a queue pair is reused", "w1-5 a5 +1s w9000000-9000004 a9000004", ""},
		{"reused from PSN 0", "w0-2000 a2000 +1s w0-4 a4", ""},
		{"reused, by CM", "q0 y0 w1-5 a5 q1 y1 w1-5 a5", ""},
		{"begun after a NAK, whose resend waits", "w8-9 a2 +1s w5-9 a9", "unexplained-resend 5 x1/5"},
		{"sprayed READ data, begun in mid-stream", ":len=2048 r4 F0 F2 L5 L3 L1 F4", "reordering before 1 x1; reordering before 3 x1; reordering before 4 x1"},
		{"a long round trip is no stall", "w1 +400ms a1 w2 +400ms a2", ""},
		{"nor is a long wait on a slow connection", "w1 a1 w2 +20ms a2 w3 +250ms a3", ""},
		{"MRC comes in any order", "v1 v3 v2 v4", ""},
		{"MRC resends", "v1-5 v4", "unexplained-resend 4 x1/1"},
		{"a connect is retried", "q0 +2s q1 y0", "connect-retried 0 x1"},
		{"its reply is lost further on", "q0 y0 +2s q1 y1", "connect-retried 0 x1"},
		{"a disconnect is retried", "k0 +2s k1 K0", "connect-retried 0 x1"},
		{"a connect is left hanging", "q0 +2s c0", "unanswered 0 x1"},
		{"both ends request", "w1-3 w500-502:back a3 a502:back w4 w503:back a4 a503:back", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := story(play(c.script, analyze.Options{})); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// Whether a resend is selective shows only in the packets after it, and its evidence must not move meanwhile.
func TestAnUndecidedResendKeepsItsEvidence(t *testing.T) {
	for _, c := range []struct {
		name, script              string
		packet, proof, roundTrips uint64
	}{
		{"the late packet is the first copy", "w1-3 a3 w4-8 n5 n6 w5-8 a8", 6, 16, 1},
		{"the proof is the first answer", "w1-3 a3 w4-9 n5 n6 w5 a5 w6 a6 w7-9 a9", 6, 14, 1},
		{"the proof comes as the file ends", "w1-3 a3 w4-9 n5 n6 w5 a5", 6, 14, 1},
		{"the proof of a gap's first packet", "w1-3 a3 w4 w7-8 n5 w5 a5 w6 a6 w7-8 a8", 0, 10, 1},
		{"an answer to either copy is not timed", "w1-3 a3 w4-8 n5 n6 w9 +2s w6-9 a9 w10", 6, 17, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := play(c.script, analyze.Options{})
			if len(r.Events) != 1 {
				t.Fatalf("events are %q", story(r))
			}
			if f := r.Events[0].Frames; f.Packet.Number != c.packet || f.Proof.Number != c.proof || r.ACKLatency.Count != c.roundTrips {
				t.Errorf("packet is frame %d and proof %d, with %d round trips", f.Packet.Number, f.Proof.Number, r.ACKLatency.Count)
			}
		})
	}
}

func TestALossHasItsCostAndProof(t *testing.T) {
	r := play("w1-3 a3 w4 w6-7 +10us n5 +20us w5-7 a7", analyze.Options{})
	e := r.Events[0]
	frames := []uint64{e.Frames.Gap.Number, e.Frames.NAK.Number, e.Frames.Resend.Number, e.Frames.Proof.Number}
	if !slices.Equal(frames, []uint64{6, 8, 9, 12}) {
		t.Errorf("gap, NAK, resend and proof are frames %v", frames)
	}
	if e.ToNAK.Value != 12_000 || e.ToRecover.Value != 36_000 || e.ResentBytes != 3*1024 {
		t.Errorf("NAK after %v, recovered after %v, %d bytes resent", e.ToNAK, e.ToRecover, e.ResentBytes)
	}
	c := r.Connections[0]
	if c.Writes != 7 || c.SrcQP.Value != script.RequesterQP || c.Goodput.Value >= c.Throughput.Value {
		t.Errorf("connection is %+v", c)
	}
}

func TestPairing(t *testing.T) {
	for _, c := range []struct {
		name, script        string
		paired, connections uint64
	}{
		{"by PSN", "w100 w5000000:conn=1 a100 a5000000:conn=1", 2, 2},
		{"look-alikes, by source port", "w0 w0:conn=1:port=7 a0:conn=1:port=7 a0", 2, 2},
		{"look-alikes that nothing tells apart", "w0 w0:conn=1 a0 a0:conn=1", 0, 4},
		{"look-alikes, once one leads", "w0 w0:conn=1 a0 a0:conn=1 w1 a1 w1:conn=1 a1:conn=1", 2, 2},
		{"look-alikes, by who obeys the NAK", "w0-4 w0-4:conn=1 n2:conn=1 w2-4:conn=1", 1, 2},
		{"by CM, with no traffic", "q0 y0", 1, 1},
		{"an answer far from any request", "w100 a9000000", 0, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := play(c.script, analyze.Options{})
			if r.Totals.PairedConnections != c.paired || r.Totals.Connections != c.connections {
				t.Errorf("%d of %d paired, want %d of %d", r.Totals.PairedConnections, r.Totals.Connections, c.paired, c.connections)
			}
			for _, row := range r.Connections {
				if row.SrcQP.Known && row.SrcQP.Value-script.RequesterQP != row.DstQP-script.ResponderQP {
					t.Errorf("paired %#x with %#x", row.SrcQP.Value, row.DstQP)
				}
			}
		})
	}
}

func TestMirrorCopies(t *testing.T) {
	for _, c := range []struct {
		name, script   string
		copies, resent uint64
	}{
		{"the same IP ID", "w1:id=1 w2:id=2 w3:id=3 w4:id=4 w3:id=3 w4:id=4 a4", 2, 0},
		{"a new IP ID", "w1:id=1 w2:id=2 w3:id=3 w4:id=4 w3:id=5 w4:id=6 a4", 0, 2},
		{"routed", "w1-4 w3-4:ttl=63 a4", 2, 0},
		{"everything twice", "w1 w1 w2 w2 w3 w3 n2 n2 w2 w2 w3 w3 a3 a3", 7, 2},
		{"equal bytes after a NAK", "w1-3 n1 w1-3 a3", 0, 3},
		{"equal bytes after a timeout", "w1 +67ms w1 a1", 0, 1},
		{"an IP ID that has wrapped", "w1 a1:id=1 c0:id=7 c0:id=8 +5ms c0:id=7", 0, 0},
		{"CNPs and pauses repeat", "w1-9 a9 c0 c0 p100 p100", 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := play(c.script, analyze.Options{}).Totals; got.MirrorDuplicates != c.copies || got.ResentRequests != c.resent {
				t.Errorf("%d copies and %d resends, want %d and %d", got.MirrorDuplicates, got.ResentRequests, c.copies, c.resent)
			}
		})
	}
	if got := play("w1 w1:ce:ttl=63 a1", analyze.Options{}).Totals.CE; got != 1 {
		t.Errorf("a mark on the egress copy counts %d times", got)
	}
}

func TestMarks(t *testing.T) {
	a := analyze.New(analyze.Options{})
	var got []string
	for _, p := range script.Packets("w1-3 a3 w5 w4 w6 n4 w4") {
		got = append(got, a.Add(&p).String())
	}
	if want := []string{"", "", "", "", "after a gap", "late", "", "", "resend"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Packets that nothing asked for again, and whose PSNs never repeat, are no resends: wherever the capture begins.
func TestDisorderAloneIsNoResend(t *testing.T) {
	for seed := range 10 * *seeds {
		d := dice{rand.New(rand.NewPCG(seed, 2))}
		size, spread, reads := oneOf(d, 2, 5, 49), oneOf(d, 3, 12, 40), d.chance(2)
		type slot struct {
			word string
			at   int
		}
		var slots []slot
		for psn := range 300 {
			letter, at := "fml"[one(psn%size > 0)+one(psn%size == size-1)], psn+d.IntN(spread)
			if reads {
				letter -= 'a' - 'A'
			}
			slots = append(slots, slot{fmt.Sprintf("%c%d", letter, psn), at})
			if reads && psn%size == 0 {
				slots = append(slots, slot{fmt.Sprintf("r%d:len=%d", psn, size*1024), psn - 2*size})
			} else if !reads && psn%size == size-1 {
				slots = append(slots, slot{fmt.Sprintf("a%d", psn), psn + spread})
			}
		}
		slices.SortStableFunc(slots, func(x, y slot) int { return x.at - y.at })
		var text strings.Builder
		for _, s := range slots[d.IntN(100):] {
			text.WriteString(s.word + " ")
		}
		r := play(text.String(), analyze.Options{})
		if resent := r.Totals.ResentRequests + r.Totals.ResentResponses; resent > 0 {
			t.Errorf("seed %d: %d resent in %.200s", seed, resent, &text)
		}
	}
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
