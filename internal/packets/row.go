package packets

import (
	"fmt"
	"net"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// packetRow is one frame as the packets command shows it. What a frame does not have is left out.
type packetRow struct {
	Schema         int      `json:"schema"`
	File           string   `json:"file"`
	Frame          uint64   `json:"frame"`
	Time           int64    `json:"time_ns"`
	Elapsed        int64    `json:"elapsed_ns"` // since the first frame
	Length         uint16   `json:"length"`
	Kind           string   `json:"kind"`
	Protocol       string   `json:"protocol,omitempty"`
	Encapsulations []string `json:"encapsulations,omitempty"`
	Direction      string   `json:"direction,omitempty"`
	SrcMAC         string   `json:"src_mac,omitempty"`
	DstMAC         string   `json:"dst_mac,omitempty"`
	VLAN           *uint16  `json:"vlan,omitempty"`
	PCP            *uint8   `json:"pcp,omitempty"`
	Src            string   `json:"src,omitempty"`
	Dst            string   `json:"dst,omitempty"`

	*roceRow
	Pause []pauseRow `json:"pause,omitempty"`
	DCBX  *dcbxRow   `json:"dcbx,omitempty"`
	Marks []string   `json:"marks"`
}

type roceRow struct {
	Version    int     `json:"roce_version"`
	VNI        *uint32 `json:"vni,omitempty"`
	OuterECN   string  `json:"outer_ecn,omitempty"`
	DSCP       uint8   `json:"dscp"`
	ECN        string  `json:"ecn"`
	TTL        uint8   `json:"ttl"`
	SrcPort    *uint16 `json:"src_port,omitempty"`
	Opcode     uint8   `json:"opcode"`
	Operation  string  `json:"operation"`
	PKey       uint16  `json:"pkey"`
	DestQP     uint32  `json:"dest_qp"`
	PSN        bth.PSN `json:"psn"`
	AckRequest bool    `json:"ack_request"`
	Payload    *uint16 `json:"payload_bytes"` // null where the headers before it are not known
	extensionRow
	CM        *cmRow `json:"cm,omitempty"`
	ICRCRight *bool  `json:"icrc_ok"` // null unless the whole packet was captured
	Shortened bool   `json:"shortened,omitempty"`
}

// extensionRow has its 64-bit values in hexadecimal, since JSON readers round numbers that large.
type extensionRow struct {
	SourceQP  *uint32 `json:"src_qp,omitempty"`
	QKey      *uint32 `json:"qkey,omitempty"`
	SRQ       *uint32 `json:"srq,omitempty"`
	Address   string  `json:"address,omitempty"`
	RKey      *uint32 `json:"rkey,omitempty"`
	DMALength *uint32 `json:"dma_length,omitempty"`
	SwapOrAdd string  `json:"swap_or_add,omitempty"`
	Compare   string  `json:"compare,omitempty"`
	Syndrome  *uint8  `json:"syndrome,omitempty"`
	Response  string  `json:"response,omitempty"`
	RNRWait   int64   `json:"rnr_wait_ns,omitempty"`
	MSN       *uint32 `json:"msn,omitempty"`
	Original  string  `json:"original,omitempty"`
	Immediate *uint32 `json:"immediate,omitempty"`
}

type cmRow struct {
	Message      string   `json:"message"`
	Truncated    bool     `json:"truncated,omitempty"`
	LocalID      uint32   `json:"local_id,omitempty"`
	RemoteID     uint32   `json:"remote_id,omitempty"`
	ServiceID    string   `json:"service_id,omitempty"`
	QP           uint32   `json:"qp,omitempty"`
	StartPSN     *bth.PSN `json:"start_psn,omitempty"`
	PathMTU      int      `json:"path_mtu,omitempty"`
	RejectReason uint16   `json:"reject_reason,omitempty"`
}

type pauseRow struct {
	Priority int    `json:"priority"`
	Quanta   uint16 `json:"quanta"`
}

type dcbxRow struct {
	PFC            []int `json:"pfc_priorities"` // null if PFC is not announced
	Willing        bool  `json:"willing"`
	RoCEPriorities []int `json:"roce_priorities"`
}

func newPacketRow(r *capture.Record, p *decode.Packet, layout decode.Layout, mark analyze.Mark) packetRow {
	row := packetRow{
		Schema: 1, Frame: p.Frame.Number(), Time: p.Time, Length: p.Length,
		Protocol: layout.Protocol, Encapsulations: layout.Encapsulations, Marks: []string{},
	}
	if names := mark.String(); names != "" {
		row.Marks = strings.Split(names, ", ")
	}
	row.addAddresses(p)
	switch p.Kind {
	case decode.RoCE:
		row.Kind, row.roceRow = "roce", newRoCERow(p, r.Data[layout.BTH:layout.HeaderEnd])
	case decode.Pause:
		row.Kind = "pfc"
		if p.Control.Pause.Opcode == pfc.GlobalPause {
			row.Kind = "pause"
		}
		for _, priority := range prioritiesIn(p.Control.Pause.Enabled) {
			row.Pause = append(row.Pause, pauseRow{priority, p.Control.Pause.Quanta[priority]})
		}
	case decode.LLDP:
		row.Kind, row.DCBX = "lldp", newDCBXRow(&p.Control.DCBX)
	case decode.Clipped:
		row.Kind = "clipped"
	case decode.ICMPError:
		e := p.Control.ICMP
		row.Kind, row.Protocol = "icmp-error", fmt.Sprintf("ICMP %s from %s, quoting QP %#x PSN %d", e.Cause, e.Router.IP(), p.DestQP, p.PSN)
	case decode.Malformed:
		row.Kind = "malformed"
	case decode.UnknownLink:
		row.Kind, row.Protocol = "unknown-link", fmt.Sprintf("link type %d", r.LinkType)
	default:
		row.Kind = "other"
	}
	return row
}

func (row *packetRow) addAddresses(p *decode.Packet) {
	if p.Has(decode.HasMAC) {
		row.DstMAC = net.HardwareAddr(p.DstMAC[:]).String()
	}
	if p.Has(decode.HasMAC) || p.SrcMAC != (decode.MAC{}) {
		row.SrcMAC = net.HardwareAddr(p.SrcMAC[:]).String()
	}
	if p.Has(decode.Tagged) {
		row.VLAN, row.PCP = &p.VLAN, &p.PCP
	}
	if p.Kind == decode.RoCE || p.Dst != (decode.Addr{}) {
		row.Src, row.Dst = p.Src.IP().String(), p.Dst.IP().String()
	}
	if p.Has(decode.Egress) {
		row.Direction = "out"
	} else if p.Has(decode.Ingress) {
		row.Direction = "in"
	}
}

func newRoCERow(p *decode.Packet, headers []byte) *roceRow {
	var h bth.Header
	found, _ := h.Decode(headers)
	row := &roceRow{
		Version: 1, DSCP: p.DSCP(), ECN: decode.ECNName(p.TOS), TTL: p.TTL,
		Opcode: uint8(p.Opcode), Operation: p.Opcode.String(), PKey: h.PKey, DestQP: p.DestQP, PSN: p.PSN,
		AckRequest: p.Has(decode.AckRequest), Shortened: p.Has(decode.Shortened),
	}
	if !p.Has(decode.V1) {
		row.Version, row.SrcPort = 2, &p.SrcPort
	}
	if p.Has(decode.Overlay) {
		row.VNI, row.OuterECN = &p.Tunnel, decode.ECNName(p.OuterTOS)
	}
	// Nobody runs RD: its opcodes mean NVIDIA's DC, whose headers are not public.
	if p.Opcode.IsDefined() && p.Opcode.Transport() != bth.RD {
		row.Payload, row.extensionRow = &p.Payload, newExtensionRow(&h, found)
	}
	if p.IsManagement() && p.Control.CM.Kind != 0 {
		row.CM = newCMRow(&p.Control.CM)
	}
	if p.Has(decode.ICRCChecked) {
		row.ICRCRight = new(!p.Has(decode.ICRCWrong))
	}
	return row
}

func newExtensionRow(h *bth.Header, found bth.Extensions) (row extensionRow) {
	if found&bth.DETH != 0 {
		row.SourceQP, row.QKey = &h.SourceQP, &h.QKey
	}
	if found&bth.XRCETH != 0 {
		row.SRQ = &h.SRQ
	}
	if found&(bth.RETH|bth.AtomicETH|bth.IETH) != 0 {
		row.RKey = &h.RKey
	}
	if found&bth.RETH != 0 {
		row.Address, row.DMALength = hex64(h.Address), &h.DMALength
	}
	if found&bth.AtomicETH != 0 {
		row.Address, row.SwapOrAdd, row.Compare = hex64(h.Address), hex64(h.SwapOrAdd), hex64(h.Compare)
	}
	if found&bth.AETH != 0 {
		row.Syndrome, row.Response, row.MSN = new(uint8(h.Syndrome)), h.Syndrome.String(), &h.MSN
		if h.Syndrome.IsRNR() {
			row.RNRWait = h.Syndrome.RNRWait().Nanoseconds()
		}
	}
	if found&bth.AtomicAckETH != 0 {
		row.Original = hex64(h.Original)
	}
	if found&bth.ImmDt != 0 {
		row.Immediate = &h.Immediate
	}
	return row
}

func hex64(value uint64) string { return fmt.Sprintf("%#x", value) }

func newCMRow(m *bth.CM) *cmRow {
	row := &cmRow{
		Message: m.Kind.String(), Truncated: m.Truncated, LocalID: m.LocalID, RemoteID: m.RemoteID,
		QP: m.QP, PathMTU: m.PathMTU, RejectReason: m.RejectReason,
	}
	if m.ServiceID != 0 {
		row.ServiceID = hex64(m.ServiceID)
	}
	if (m.Kind == bth.CMRequest || m.Kind == bth.CMReply) && (!m.Truncated || m.StartPSN != 0) {
		row.StartPSN = &m.StartPSN
	}
	return row
}

func newDCBXRow(d *decode.DCBX) *dcbxRow {
	if !d.HasPFC && d.RoCEPriorities == 0 {
		return nil
	}
	row := &dcbxRow{Willing: d.Willing, RoCEPriorities: prioritiesIn(d.RoCEPriorities)}
	if d.HasPFC {
		row.PFC = prioritiesIn(d.PFCEnabled)
	}
	return row
}

func prioritiesIn(set uint8) []int {
	priorities := []int{}
	for priority := range pfc.Priorities {
		if set>>priority&1 != 0 {
			priorities = append(priorities, priority)
		}
	}
	return priorities
}
