package analyze_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

var (
	seeds     = flag.Uint64("seeds", 30, "how many random scenarios each property is tried on")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first of them")
	saveTo    = flag.String("save", "", "a folder for the captures on which a property fails")
)

// property is one kind of trouble, and the alarms that go with it.
type property struct {
	name    string
	trouble func(dice, *scenario.Scenario)
	// may lists the alarms that the trouble explains at a point, and must
	// those of which the point has to raise at least one.
	may, must func(scenario.PointTruth) []string
}

func always(ids ...string) func(scenario.PointTruth) []string {
	return func(scenario.PointTruth) []string { return ids }
}

// lossAlarms are what lost packets and responses can lead to.
func lossAlarms(t scenario.PointTruth) []string {
	if t.LossesBefore.Most+t.LossesAfter.Most == 0 {
		return nil
	}
	return []string{rules.PacketLoss}
}

// selectiveAlarms allows for a connection that posts all its work before its first ACK, and so is spared every drop.
func selectiveAlarms(t scenario.PointTruth) []string { return append(lossAlarms(t), rules.BadPath) }

// evidentLoss asks for packet-loss where the capture proves one, and for some alarm where anything was resent.
func evidentLoss(t scenario.PointTruth) []string {
	if t.Losses > 0 {
		return []string{rules.PacketLoss}
	}
	return anyResend(t)
}

func anyResend(t scenario.PointTruth) []string {
	if t.ResentRequests.Evident == 0 {
		return nil
	}
	return []string{rules.PacketLoss, rules.RetransmitTimeout, rules.Reordering, rules.NoResponse, rules.UnexplainedResend, rules.SpuriousResend}
}

func properties() []property {
	return []property{
		{"healthy", func(dice, *scenario.Scenario) {}, always(), always()},
		{"joined-late", dice.windows, always(), always()},
		{"look-alike", dice.lookAlike, always(), always()},
		{"mirror-copies", dice.mirrorCopies, always(rules.MirrorDuplicates), always()},
		{"capture-drops", dice.captureDrops, always(rules.CaptureLoss), always()},
		{"isolated-loss", dice.isolatedLoss, lossAlarms, evidentLoss},
		{"isolated-loss-and-capture-drops", func(d dice, s *scenario.Scenario) {
			d.isolatedLoss(s)
			d.captureDrops(s)
		}, func(t scenario.PointTruth) []string { return append(lossAlarms(t), rules.CaptureLoss) }, evidentLoss},
		{"reordering", dice.reordering, func(t scenario.PointTruth) []string {
			return append(lossAlarms(t), rules.Reordering)
		}, anyResend},
		{"receiver-not-ready", dice.notReady, always(rules.ReceiverNotReady), func(t scenario.PointTruth) []string {
			return []string{rules.ReceiverNotReady}[:min(1, t.NAKRNR)]
		}},
		{"heavy-loss", dice.heavyLoss, lossAlarms, evidentLoss},
		{"lost-acks", dice.lostACKs, lossAlarms, anyResend},
		{"adaptive-routing", dice.adaptiveRouting, always(), always()},
		{"selective-repeat", dice.selectiveRepeat, selectiveAlarms, evidentLoss},
		{"sprayed-loss", dice.sprayedLoss, selectiveAlarms, evidentLoss},
		{"long-link", dice.longLink, always(rules.SpuriousResend), anyResend},
		{"unreliable", dice.unreliable, always(rules.UnexplainedGap), always()},
		{"working-dcqcn", dice.congestion, always(), always()},
		{"obeyed-pause", dice.pauses, always(rules.PFCWithoutECN, rules.PFCExcess), always()},
	}
}

// TestProperties analyses random traffic at the sender's side, mid-path and the
// receiver's side. To see one failure's packets, run it with -first-seed N -seeds 1 -save DIR.
func TestProperties(t *testing.T) {
	for _, p := range properties() {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				d := dice{rand.New(rand.NewPCG(seed, 1))}
				s := d.traffic(seed)
				p.trouble(d, &s)
				ledger := s.Ledger()
				for point := range ledger.Points {
					truth := ledger.Knowable(point)
					result := analyzeSimulated(t, s.Source(point))
					wrong := slices.Concat(truth.Check(totalsOf(t, result)), wrongPairs(result, ledger), wrongEvidence(result),
						wrongLossCount(s, result, ledger), p.wrongAlarms(s, result, truth, ledger))
					if len(wrong) > 0 {
						t.Errorf("seed %d at %s, %d frames: %q", seed, s.Points[point].Name, truth.Frames, wrong)
						save(t, s, point, fmt.Sprintf("%s-%d-%s", p.name, seed, s.Points[point].FileName()))
					}
				}
			}
		})
	}
}

func analyzeSimulated(t *testing.T, source capture.Source) *analyze.Result {
	defer source.Close()
	result, err := analyze.Run(t.Context(), source, analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// totalsOf returns the totals by their JSON names.
func totalsOf(t *testing.T, r *analyze.Result) (totals map[string]uint64) {
	data, err := json.Marshal(r.Totals)
	if err == nil {
		err = json.Unmarshal(data, &totals)
	}
	if err != nil {
		t.Fatal(err)
	}
	return totals
}

func wrongPairs(r *analyze.Result, ledger *scenario.Ledger) (wrong []string) {
	for _, c := range r.Connections {
		end := scenario.End{QP: c.SrcQP.Value, PeerQP: c.DstQP, SrcPort: c.SrcPort}
		if c.PairedBy != "" && c.Frames > 0 && !slices.Contains(ledger.Ends, end) {
			wrong = append(wrong, fmt.Sprintf("wrong pair: %#x and %#x", end.QP, end.PeerQP))
		}
	}
	return wrong
}

// wrongEvidence holds the frames that an event cites to the order in which they must have passed.
func wrongEvidence(r *analyze.Result) (wrong []string) {
	for _, e := range r.Events {
		packet, nak, resend, proof := e.Frames.Packet.Number, e.Frames.NAK.Number, e.Frames.Resend.Number, e.Frames.Proof.Number
		if packet != 0 && (packet == resend || e.Side == analyze.After && nak != 0 && packet > nak) || proof != 0 && proof < packet {
			wrong = append(wrong, fmt.Sprintf("%s %s at PSN %d cites packet %d, NAK %d, resend %d, proof %d", e.Kind, e.Side, e.PSN, packet, nak, resend, proof))
		}
	}
	return wrong
}

// wrongLossCount holds the packets reported lost against those dropped. Never may there be more;
// under selective repeat, where each drop draws its NAK, there must be as many.
func wrongLossCount(s scenario.Scenario, r *analyze.Result, ledger *scenario.Ledger) []string {
	var lost uint64
	for _, flow := range r.Flows {
		if tally := flow.Incidents[analyze.Loss]; tally != nil {
			lost += tally.Packets
		}
	}
	if exact := s.Flows[0].Selective && ledger.Timeouts == 0; lost > ledger.Dropped+ledger.Overlaps && ledger.Reordered == 0 || exact && lost != ledger.Dropped {
		return []string{fmt.Sprintf("%d packets lost, but %d were dropped", lost, ledger.Dropped)}
	}
	return nil
}

func (p property) wrongAlarms(s scenario.Scenario, r *analyze.Result, truth scenario.PointTruth, ledger *scenario.Ledger) (wrong []string) {
	var alarms []string
	for _, f := range rules.Judge(rules.OfCapture(r, rules.Expect{})) {
		if f.Severity != finding.Info && !slices.Contains(alarms, f.ID) {
			alarms = append(alarms, f.ID)
		}
	}
	may := p.may(truth)
	if ledger.Timeouts > 0 {
		may = append(may, rules.RetransmitTimeout, rules.Stalled) // a point past the drop sees only the wait
	}
	if ledger.Failed > 0 {
		may = append(may, rules.NoResponse)
	}
	// The NAK that would explain a resend may have been missed by the capture, or dropped before it came here.
	// And a resend whose successors are dropped looks like a late packet, so that neither can be claimed.
	if truth.ResentRequests.Most > 0 && (truth.Missed > 0 || ledger.DroppedAnswers+ledger.DroppedResends+ledger.Reordered > 0) {
		may = append(may, rules.UnexplainedResend)
	}
	if slices.ContainsFunc(s.Flows, func(f scenario.Flow) bool { return f.Work.Rate+f.Back.Rate > 0 }) {
		may = append(may, rules.SlowPath) // a rate limit is one
	}
	if truth.RoCEFrames == 0 {
		may = append(may, rules.NoRoCE)
	}
	for _, id := range alarms {
		if !slices.Contains(may, id) {
			wrong = append(wrong, "false alarm "+id)
		}
	}
	must := p.must(truth)
	if len(must) > 0 && !slices.ContainsFunc(must, func(id string) bool { return slices.Contains(alarms, id) }) {
		wrong = append(wrong, fmt.Sprintf("alarms are %v, want one of %v", alarms, must))
	}
	return wrong
}

func save(t *testing.T, s scenario.Scenario, point int, name string) {
	if *saveTo == "" {
		return
	}
	file, err := os.Create(filepath.Join(*saveTo, name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := s.Save(file, point, capture.Section{}); err != nil {
		t.Fatal(err)
	}
}
