package packets

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// lines writes a line for each frame, as text or as JSON Lines.
type lines struct {
	*listing
	json *json.Encoder
	line bytes.Buffer
}

func (l *lines) add(r *capture.Record, p *decode.Packet, layout decode.Layout, mark analyze.Mark) error {
	row := newPacketRow(r, p, layout, mark)
	row.File, row.Elapsed = l.files[p.Frame.Input()], p.Time-l.start
	if l.JSON {
		return l.json.Encode(&row)
	}
	line := &l.line
	line.Reset()
	line.WriteString(l.labels[p.Frame.Input()])
	fmt.Fprintf(line, "%6d %12s  ", row.Frame, report.ExactSeconds(row.Elapsed))
	l.describe(&row)
	if len(row.Marks) > 0 {
		line.WriteString("  " + l.Style.Paint(render.Yellow, "["+mark.String()+"]"))
	}
	if row.Frame == l.Frame {
		line.WriteString("  " + l.Style.Paint(render.Bold, "<--"))
	}
	line.WriteByte('\n')
	_, err := l.out.Write(line.Bytes())
	return err
}

// describe writes only numbers and our own words, so nothing in it needs escaping.
func (l *lines) describe(row *packetRow) {
	line := &l.line
	switch {
	case row.Src != "":
		line.WriteString(row.Src + " > " + row.Dst + "  ")
	case row.DstMAC != "":
		line.WriteString(row.SrcMAC + " > " + row.DstMAC + "  ")
	case row.SrcMAC != "":
		line.WriteString(row.SrcMAC + "  ")
	}
	switch row.Kind {
	case "roce":
		l.describeRoCE(row.roceRow)
	case "pfc":
		line.WriteString(l.Style.Paint(render.Cyan, "PFC"))
		for _, pause := range row.Pause {
			fmt.Fprintf(line, "  priority %d %s", pause.Priority, pauseText(pause.Quanta))
		}
	case "pause":
		line.WriteString(l.Style.Paint(render.Cyan, "PAUSE") + "  all priorities " + pauseText(row.Pause[0].Quanta))
	case "lldp":
		describeLLDP(line, row.DCBX)
	case "clipped":
		line.WriteString("captured too short to decode")
	case "malformed":
		line.WriteString("malformed")
	default:
		fmt.Fprintf(line, "%s  len %d", row.Protocol, row.Length)
	}
	describeWrapping(line, row)
}

func (l *lines) describeRoCE(row *roceRow) {
	line, opcode := &l.line, bth.Opcode(row.Opcode)
	name, ink := row.Operation, render.Plain
	switch {
	case opcode == bth.CNP:
		ink = render.Cyan
	case row.CM != nil:
		name = "CM " + row.CM.Message
	case row.Syndrome == nil:
	case opcode.Operation() == bth.Acknowledge:
		name = opcode.Transport().String() + " " + row.Response
	case row.Response != "ACK":
		name += " " + row.Response
	}
	if row.Syndrome != nil && row.Response != "ACK" {
		ink = render.Red
	}
	line.WriteString(l.Style.Paint(ink, name))
	if row.CM != nil {
		describeCM(line, row.CM)
	} else {
		describeTransport(line, row)
	}
	if row.SrcPort != nil {
		fmt.Fprintf(line, "  sport %d", *row.SrcPort)
	}
	fmt.Fprintf(line, "  dscp %d %s", row.DSCP, l.ecn(row.ECN))
	if row.OuterECN == "CE" {
		line.WriteString(" outer " + l.ecn(row.OuterECN))
	}
	if row.Version == 1 {
		line.WriteString("  RoCEv1")
	}
	if row.ICRCRight != nil && !*row.ICRCRight {
		line.WriteString("  " + l.Style.Paint(render.Red, "wrong ICRC"))
	}
	if row.Shortened {
		line.WriteString("  shortened")
	}
}

func (l *lines) ecn(name string) string {
	if name == "CE" {
		return l.Style.Paint(render.Cyan, name)
	}
	return name
}

func describeTransport(line *bytes.Buffer, row *roceRow) {
	opcode := bth.Opcode(row.Opcode)
	fmt.Fprintf(line, "  qp 0x%06x", row.DestQP)
	if row.SourceQP != nil {
		fmt.Fprintf(line, " from 0x%06x", *row.SourceQP)
	}
	if opcode != bth.CNP {
		fmt.Fprintf(line, " psn %d", row.PSN)
	}
	if row.MSN != nil {
		fmt.Fprintf(line, " msn %d", *row.MSN)
	}
	if row.RNRWait != 0 {
		line.WriteString(" wait " + human.Duration(row.RNRWait))
	}
	switch carries := row.Payload != nil && opcode.HasPayload(); {
	case carries && row.DMALength != nil && *row.DMALength != uint32(*row.Payload):
		fmt.Fprintf(line, "  %d of %d B", *row.Payload, *row.DMALength)
	case carries:
		fmt.Fprintf(line, "  %d B", *row.Payload)
	case row.DMALength != nil:
		fmt.Fprintf(line, "  for %d B", *row.DMALength)
	}
	if row.Immediate != nil {
		fmt.Fprintf(line, " imm 0x%08x", *row.Immediate)
	}
	if row.AckRequest {
		line.WriteString(" ackreq")
	}
}

func describeCM(line *bytes.Buffer, cm *cmRow) {
	if cm.LocalID != 0 || !cm.Truncated {
		fmt.Fprintf(line, "  id 0x%08x", cm.LocalID)
	}
	if cm.RemoteID != 0 {
		fmt.Fprintf(line, " to 0x%08x", cm.RemoteID)
	}
	if cm.QP != 0 {
		fmt.Fprintf(line, " qp 0x%06x", cm.QP)
	}
	if cm.StartPSN != nil {
		fmt.Fprintf(line, " start psn %d", *cm.StartPSN)
	}
	if cm.PathMTU != 0 {
		fmt.Fprintf(line, " mtu %d", cm.PathMTU)
	}
	if cm.RejectReason != 0 {
		fmt.Fprintf(line, " reason %d", cm.RejectReason)
	}
	if cm.Truncated {
		line.WriteString(" (rest not captured)")
	}
}

func pauseText(quanta uint16) string {
	if quanta == 0 {
		return "XON"
	}
	return fmt.Sprintf("XOFF %d quanta", quanta)
}

func describeLLDP(line *bytes.Buffer, dcbx *dcbxRow) {
	list := func(priorities []int) string {
		if len(priorities) == 0 {
			return "none"
		}
		return strings.Trim(strings.ReplaceAll(fmt.Sprint(priorities), " ", ","), "[]")
	}
	line.WriteString("LLDP")
	if dcbx == nil {
		return
	}
	if dcbx.PFC != nil {
		line.WriteString("  PFC priorities " + list(dcbx.PFC))
	}
	if dcbx.Willing {
		line.WriteString(" willing")
	}
	if len(dcbx.RoCEPriorities) > 0 {
		line.WriteString("  RoCE priorities " + list(dcbx.RoCEPriorities))
	}
}

func describeWrapping(line *bytes.Buffer, row *packetRow) {
	if row.VLAN != nil {
		fmt.Fprintf(line, "  vlan %d pcp %d", *row.VLAN, *row.PCP)
	}
	lead := "  in "
	for _, name := range row.Encapsulations {
		if name != "VLAN" {
			line.WriteString(lead + name)
			lead = ", "
		}
	}
	if row.roceRow != nil && row.VNI != nil && *row.VNI != 0 {
		fmt.Fprintf(line, " vni %d", *row.VNI)
	}
}
