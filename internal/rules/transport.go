package rules

import (
	"fmt"
	"math"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// A fault is critical once resends make up a twentieth of a direction's frames, or it stalls a connection this long.
	criticalResendShare = 20
	criticalStall       = int64(time.Second)
	// ethernetMTU is the default that a forgotten port is left at.
	ethernetMTU = 1500
)

func fromTo(r analyze.Route) string {
	s := fmt.Sprintf("from %s to %s", r.Src, r.Dst)
	if r.Tunnel != 0 {
		s += fmt.Sprintf(" (VNI %d)", r.Tunnel)
	}
	return s
}

func onConnections(t *analyze.Tally) string {
	return "on " + human.Count(max(t.Connections, 1), "connection")
}

// costSeverity is critical where the resends or the stalls are enough to slow a job.
func costSeverity(flow *analyze.Flow, t *analyze.Tally) finding.Severity {
	heavy := t.Resent*criticalResendShare >= flow.Frames && flow.Frames > 0 || t.ToRecover.Max >= criticalStall
	return severityIf(heavy, finding.Critical, finding.Warning)
}

// costOf says what the events cost, in up to two sentences.
func costOf(flow *analyze.Flow, t *analyze.Tally) []string {
	var details []string
	if t.Resent > 0 {
		cost := fmt.Sprintf("Cost: %s resent (%s)", human.Count(t.Resent, "packet"), human.Bytes(t.ResentBytes))
		if flow.Frames > 0 {
			cost += fmt.Sprintf(", %s of this direction's frames", human.Percent(t.Resent, flow.Frames))
		}
		details = append(details, cost+".")
	}
	timing := ""
	switch recovery := t.ToRecover; {
	case recovery.Count > 1:
		timing = fmt.Sprintf("Recovery took %s on average and %s at worst", human.Duration(recovery.Mean()), human.Duration(recovery.Max))
	case recovery.Count == 1:
		timing = "Recovery took " + human.Duration(recovery.Max)
	default:
		return details
	}
	if t.ToNAK.Count > 0 {
		asked := "NAK"
		if t.Response == t.Count {
			asked = "READ retry"
		}
		timing += fmt.Sprintf("; the %s came after %s", asked, human.Duration(t.ToNAK.Mean()))
	}
	return append(details, timing+".")
}

func (j *judge) loss(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{ID: PacketLoss, Severity: costSeverity(flow, t), Details: costOf(flow, t)}
	packets := human.Count(t.Packets, "packet")
	if t.Response == t.Count {
		packets = human.Count(t.Packets, "READ response packet")
	}
	if t.Before < t.Count {
		packets = "at least " + packets
	}
	where, stretch := "", fmt.Sprintf("between %s and %s", flow.Src, flow.Dst)
	switch t.Count {
	case t.Before:
		where, stretch = " before this capture point", fmt.Sprintf("between %s and this point", flow.Src)
	case t.After:
		where, stretch = " after this capture point", fmt.Sprintf("between this point and %s", flow.Dst)
	default:
		f.Details = append(f.Details, fmt.Sprintf("Of these, %s lay before this capture point and %s after it; %s cannot be placed.",
			human.Number(t.Before), human.Number(t.After), human.Number(t.Count-t.Before-t.After)))
	}
	f.Summary = fmt.Sprintf("The network lost %s %s%s: %s %s.", packets, fromTo(flow.Route), where, human.Count(t.Count, "loss"), onConnections(t))
	if t.Before < t.Count {
		f.Details = append(f.Details, "From here, a packet that is corrupted or overtaken further on can look the same as a drop.")
	}
	f.Next = fmt.Sprintf("Read the discard and CRC counters of each port %s, and check that PFC covers this class there. "+
		"To name the hop, capture at both ends and run compare.", stretch)
	return f
}

func (j *judge) reordering(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	where := ""
	switch t.Count {
	case t.Before:
		where = " before this capture point"
	case t.After:
		where = " after this capture point"
	}
	f := &finding.Finding{
		ID: Reordering, Severity: finding.Warning, Details: costOf(flow, t),
		Summary: fmt.Sprintf("%s %s came out of order%s, %s", human.Count(t.Packets, "packet"), fromTo(flow.Route), where, onConnections(t)),
	}
	switch {
	case t.NAKs > 0 || t.Resent > 0:
		f.Summary += fmt.Sprintf(", and drew %s. They were late, not lost.", human.Count(t.NAKs, "NAK"))
	case t.Unreliable > 0:
		f.Severity, f.Summary = finding.Info, f.Summary+". UC drops such a message, unless the capture did the reordering."
	default:
		f.Severity, f.Summary = finding.Info, f.Summary+", at no cost: the receiver accepts that, or the capture reordered them."
	}
	return f
}

// nearestTimeout names the ACK timeout setting that is closest to a wait.
func nearestTimeout(wait int64) string {
	const unit = 4096 // nanoseconds (IBA volume 1, 9.7.6.1.3)
	n := min(max(int(math.Round(math.Log2(float64(wait)/unit))), 1), 31)
	return fmt.Sprintf("the nearest ACK timeout is 4.096 us x 2^%d = %s", n, human.Duration(unit<<n))
}

func (j *judge) timeouts(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{
		ID: RetransmitTimeout, Severity: costSeverity(flow, t), Count: t.Rounds,
		Summary: fmt.Sprintf("%s waited out its ACK timer for %s %s, %s.", flow.Src, flow.Dst, human.Count(t.Rounds, "time"), onConnections(t)),
		Details: []string{fmt.Sprintf("It resent after %s of silence; %s.", human.Duration(t.Wait.Mean()), nearestTimeout(t.Wait.Mean()))},
	}
	if t.Resent > 0 {
		f.Details = append(f.Details, costOf(flow, t)[0])
	}
	if t.Paused > 0 {
		f.Details = append(f.Details, fmt.Sprintf("The link was paused during %s of %s, so the peer was held up, not silent.",
			human.Number(t.Paused), human.Count(t.Count, "wait")))
		f.Next = "Deal with the pauses first: the pause table says who sent them."
	}
	if t.Answered > 0 {
		f.Details = append(f.Details, fmt.Sprintf("In %s of %s the ACK had passed this point, so it was lost on its way from here to %s.",
			human.Number(t.Answered), human.Count(t.Count, "case"), flow.Src))
	}
	if t.Answered+t.Paused == 0 {
		f.Details = append(f.Details, "The last packet of a burst was lost, or its ACK was. This point cannot tell which.")
	}
	return f
}

func (j *judge) noResponse(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	e := t.First
	f := &finding.Finding{
		ID: NoResponse, Severity: finding.Critical,
		Summary: fmt.Sprintf("%s does not answer %s %s: requests were sent again %s with no reply.",
			flow.Dst, flow.Src, onConnections(t), human.Count(t.Rounds, "time")),
		Details: []string{fmt.Sprintf("The tries are %s apart; %s.", human.Duration(t.Wait.Mean()), nearestTimeout(t.Wait.Mean()))},
	}
	if flow.ReturnFrames == 0 {
		f.Details = append(f.Details, "The capture holds nothing at all from "+flow.Dst.String()+
			", so the proof is that the sender never moved on. RNR NAKs would have that effect too.")
	}
	// Unless the flow has carried much more than what is stuck, no large packet is known to have got through.
	stuck := t.ResentBytes * t.Count / max(t.Rounds, 1)
	if e.Size > ethernetMTU && flow.Payload-flow.ResentBytes <= 2*stuck {
		f.Details = append(f.Details, fmt.Sprintf("The unanswered packet is %s bytes long, so a hop with a smaller MTU would explain it.", human.Number(e.Size)))
	}
	return f
}

func (j *judge) blackHole(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	e := t.First
	f := &finding.Finding{
		ID: MTUBlackHole, Severity: finding.Critical,
		Summary: fmt.Sprintf("Large packets %s never arrive while small ones do, %s.", fromTo(flow.Route), onConnections(t)),
	}
	if e.Side == analyze.Before {
		f.Details = []string{fmt.Sprintf("In %s of resends, nothing over %s bytes reached this point. The hop lies between %s and here.",
			human.Count(e.Rounds, "round"), human.Number(e.Passed), flow.Src)}
		return f
	}
	f.Details = []string{fmt.Sprintf("This is an inference: a large packet was asked for again after a %s-byte one had followed it, "+
		"and none of its %s was ever acknowledged. The largest are %s bytes.", human.Number(e.Passed), human.Count(e.Rounds, "resend"), human.Number(e.Size))}
	f.Next = fmt.Sprintf("Every hop from here to %s needs an IP MTU of at least %d. From %s, try: ping -M do -s %d %[1]s",
		flow.Dst, e.Size, flow.Src, e.Size-pingHeaders(flow.Route))
	return f
}

// pingHeaders is what ping adds to the size that it is given.
func pingHeaders(r analyze.Route) int {
	if r.Src.Is4() {
		return 20 + 8
	}
	return 40 + 8
}

func (j *judge) notReady(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	return &finding.Finding{
		ID: ReceiverNotReady, Severity: costSeverity(flow, t), Count: t.NAKs,
		Summary: fmt.Sprintf("%s had no receive buffer posted for %s: %s %s. The network lost nothing there.",
			flow.Dst, flow.Src, human.Count(t.NAKs, "RNR NAK"), onConnections(t)),
		Details: append([]string{fmt.Sprintf("Each tells the sender to wait %s.", human.Duration(t.Wait.Mean()))}, costOf(flow, t)...),
	}
}

func (j *judge) fatalNAK(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	reason, next := fmt.Sprintf("NAK code %d", t.First.Code&0x1f), ""
	switch bth.Syndrome(t.First.Code) {
	case bth.NAKInvalidRequest:
		reason, next = "an invalid request", "Compare the two ends' path MTU, READ limits (max_rd_atomic), access flags and receive buffer sizes."
	case bth.NAKRemoteAccess:
		reason, next = "a remote access error", "The R_Key, address range or rights are wrong: look for memory that was deregistered while still in use."
	case bth.NAKRemoteOperation:
		reason, next = "a remote operational error", "The responder failed locally: read its completion errors and its kernel log."
	}
	return &finding.Finding{
		ID: FatalNAK, Severity: finding.Critical, Next: next,
		Summary: fmt.Sprintf("%s refused a request from %s with %s, %s.", flow.Dst, flow.Src, reason, onConnections(t)),
		Details: []string{"That puts the queue pair in its error state. It is a fault of the hosts or the application, not of the network."},
	}
}

func (j *judge) connectRejected(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	reason := map[int]string{8: " (nobody is listening)", 10: " (stale connection)", 28: " (refused by the application)"}[t.First.Code]
	f := &finding.Finding{
		ID: ConnectFailed, Severity: finding.Warning,
		Summary: fmt.Sprintf("%s rejected %s from %s.", flow.Dst, human.Count(t.Count, "connect"), flow.Src),
	}
	if t.First.Code != 0 {
		f.Details = []string{fmt.Sprintf("The first gave reason %d%s.", t.First.Code, reason)}
	}
	return f
}

func (j *judge) connectUnanswered(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	return &finding.Finding{
		ID: ConnectFailed, Severity: finding.Warning,
		Summary: fmt.Sprintf("%s never answered %s from %s, repeated %s.", flow.Dst, human.Count(t.Count, "connect"), flow.Src, human.Count(t.Rounds, "time")),
		Next:    "Check that the peer is up and reachable on this class, and that both ends use the same RoCE version and VLAN.",
	}
}

func (j *judge) icrcErrors(flow *analyze.Flow) *finding.Finding {
	if flow.ICRCErrors == 0 {
		return nil
	}
	f := &finding.Finding{ID: ICRCError, Severity: finding.Warning, Count: flow.ICRCErrors}
	f.Evidence = j.evidence(flow, RouteFilter(flow.Route), noted{flow.First, "the flow starts"})
	t := flow.Incidents[analyze.Corrupted]
	if t != nil {
		f.Evidence = j.tallyEvidence(flow, t)
	}
	if flow.ICRCErrors == flow.ICRCChecked && j.wasRewritten(flow) {
		f.Severity = finding.Info
		f.Summary = fmt.Sprintf("All %s %s that can be checked have a wrong ICRC, yet traffic goes on: the capture path rewrote them.",
			human.Count(flow.ICRCErrors, "frame"), fromTo(flow.Route))
		f.Next = "Nothing on the fabric. A mirror, NAT or anonymiser changed the headers, so this capture cannot show real corruption."
		return f
	}
	f.Summary = fmt.Sprintf("%s %s had been corrupted before this capture point (%s of those checked).",
		human.Count(flow.ICRCErrors, "frame"), fromTo(flow.Route), human.Percent(flow.ICRCErrors, flow.ICRCChecked))
	if t != nil {
		f.Severity, f.Details = costSeverity(flow, t), costOf(flow, t)
	}
	return f
}

// wasRewritten reports whether the endpoints behave as if a flow's frames, which all fail, were sound.
func (j *judge) wasRewritten(flow *analyze.Flow) bool {
	for _, f := range []*analyze.Flow{flow, j.flows[flow.Reverse()]} {
		if f != nil && f.Incidents[analyze.NoResponse] != nil {
			return false
		}
	}
	// One or two bad frames prove no habit, unless nothing in the capture passes.
	const habit = 3
	return flow.ICRCErrors >= habit || j.Totals.ICRCErrors == j.Totals.ICRCChecked && j.Totals.ICRCErrors > 1
}

func (j *judge) trimmed(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	return &finding.Finding{
		ID: PacketTrimmed, Severity: costSeverity(flow, t), Details: costOf(flow, t), Count: flow.Trimmed,
		Summary: fmt.Sprintf("A switch before this point cut the payload off %s %s, %s, in place of dropping them.",
			human.Count(flow.Trimmed, "packet"), fromTo(flow.Route), onConnections(t)),
	}
}

func (j *judge) unexplainedResends(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{
		ID: UnexplainedResend, Severity: finding.Warning,
		Summary: fmt.Sprintf("%s went back and resent to %s %s, %s, for a reason that this capture does not show.",
			flow.Src, flow.Dst, human.Count(max(t.Rounds, t.Count), "time"), onConnections(t)),
		Details: costOf(flow, t),
	}
	if t.Wait.Count > 0 {
		f.Details = append(f.Details, fmt.Sprintf("%s of them followed %s of silence; %s.",
			human.Number(t.Wait.Count), human.Duration(t.Wait.Mean()), nearestTimeout(t.Wait.Mean())))
	}
	if flow.ReturnFrames == 0 {
		f.Details = append(f.Details, "The return direction, which would hold the NAKs, is not in the capture. Loss after this point is the likeliest cause.")
	} else {
		f.Details = append(f.Details, "No NAK and no timeout came first. The capture may have missed the NAK, or the card retransmits early.")
	}
	return f
}

func (j *judge) unexplainedGaps(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	why := "The return direction is not in the capture, and no resend filled the gaps."
	if t.Unreliable > 0 {
		why = "UC has no ACKs and no resends to tell by. If it was the network, those messages are gone."
	}
	f := &finding.Finding{
		ID: UnexplainedGap, Severity: finding.Warning, Details: []string{why},
		Summary: fmt.Sprintf("%s %s did not reach the capture (%s %s). Either the network or the capture lost them.",
			human.Count(t.Packets, "packet"), fromTo(flow.Route), human.Count(t.Count, "gap"), onConnections(t)),
	}
	if dropped := j.knownDrops(); dropped > 0 {
		f.Details = append(f.Details, fmt.Sprintf("The capture is known to have dropped %s, which may be these.", human.Count(dropped, "frame")))
	}
	return f
}

func (j *judge) openGaps(flow *analyze.Flow, t *analyze.Tally) *finding.Finding {
	f := &finding.Finding{
		ID: UnexplainedGap, Severity: finding.Info,
		Summary: fmt.Sprintf("%s %s did not reach the capture, which ends before any answer shows why.",
			human.Count(t.Packets, "packet"), fromTo(flow.Route)),
		Next: "Nothing, if the rest is clean. A longer capture would settle it.",
	}
	if j.Totals.PairedConnections < j.Totals.Connections {
		f.Details = append(f.Details, "Or the answers are on a queue pair that could not be paired.")
	}
	if t.NAKs > 0 {
		f.Details = append(f.Details, "The receiver did ask for them again, so they were lost or late.")
	}
	return f
}
