package decode_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
	"github.com/roce-pcap/roce-pcap/internal/testkit/oracle"
)

func committedCaptures(t *testing.T) []string {
	names, err := filepath.Glob("../testdata/pcaps/*/*/*.pcap*")
	if err != nil || len(names) == 0 {
		t.Fatalf("no captures: %v", err)
	}
	return names
}

func eachRecord(t *testing.T, name string, visit func(*capture.Record)) {
	source, err := capture.Open(t.Context(), []string{name}, capture.Options{})
	must(t, err)
	defer source.Close()
	for r, err := source.Next(); !errors.Is(err, io.EOF); r, err = source.Next() {
		must(t, err)
		visit(r)
	}
}

// fields holds values under tshark's names for them.
type fields map[string]any

func (f fields) put(prefix string, more fields) {
	for name, value := range more {
		f[prefix+name] = value
	}
}

// ours returns everything that we decode from a frame and tshark does too.
func ours(d *decode.Decoder, r *capture.Record) fields {
	var p decode.Packet
	d.Decode(r, &p)
	f := fields{"frame.number": r.ID.Number(), "frame.len": r.Length, "frame.cap_len": len(r.Data)}
	f["frame.time_epoch"] = fmt.Sprintf("%d.%09d", r.Time/1e9, r.Time%1e9)
	if p.Has(decode.HasMAC) {
		f.put("eth.", fields{"src": net.HardwareAddr(p.SrcMAC[:]).String(), "dst": net.HardwareAddr(p.DstMAC[:]).String()})
	}
	layout := d.Layout(r)
	if slices.Contains(layout.Encapsulations, "VLAN") {
		f.put("vlan.", fields{"id": p.VLAN, "priority": p.PCP})
	} else if p.Has(decode.Tagged) {
		f.put("erspan.", fields{"vlan": p.VLAN, "cos": p.PCP})
	}
	if p.Has(decode.Overlay) && p.Tunnel != 0 {
		f[map[bool]string{true: "vxlan.vni", false: "geneve.vni"}[slices.Contains(layout.Encapsulations, "VXLAN")]] = p.Tunnel
	}
	switch p.Kind {
	case decode.Pause:
		f.putPause(&p.Control.Pause)
	case decode.RoCE:
		f.putNetwork(&p)
		f.putTransport(&p, r.Data[layout.BTH:], len(r.Data) == int(r.Length))
	default:
		f["infiniband.bth.psn"], f["macc.opcode"] = "", ""
	}
	return f
}

func (f fields) putPause(frame *pfc.Frame) {
	if f["macc.opcode"] = uint16(frame.Opcode); frame.Opcode == pfc.GlobalPause {
		f["macc.pause_time"] = frame.Quanta[0]
		return
	}
	f["macc.cbfc.enbv"] = frame.Enabled
	for priority, quanta := range frame.Quanta {
		f[fmt.Sprint("macc.cbfc.pause_time.c", priority)] = quanta
	}
}

func (f fields) putNetwork(p *decode.Packet) {
	src, dst := p.Src.IP().String(), p.Dst.IP().String()
	switch {
	case p.Has(decode.V1):
		f.put("infiniband.grh.", fields{"sgid": src, "dgid": dst, "tclass": p.TOS, "hoplmt": p.TTL, "paylen": p.Size - 40})
		return
	case p.Has(decode.IPv6):
		f.put("ipv6.", fields{"src": src, "dst": dst, "tclass": p.TOS, "hlim": p.TTL, "plen": p.Size - 40})
	default:
		f.put("ip.", fields{"src": src, "dst": dst, "dsfield.dscp": p.DSCP(), "dsfield.ecn": p.ECN(), "ttl": p.TTL, "id": p.IPID, "len": p.Size})
	}
	f["udp.srcport"] = p.SrcPort
}

func (f fields) putTransport(p *decode.Packet, data []byte, whole bool) {
	var h bth.Header
	found, _ := h.Decode(data)
	f.put("infiniband.bth.", fields{
		"opcode": uint8(p.Opcode), "destqp": p.DestQP, "psn": p.PSN, "a": p.Has(decode.AckRequest),
		"se": h.SolicitedEvent, "m": h.MigReq, "padcnt": h.PadCount, "tver": h.Version, "p_key": h.PKey,
	})
	// tshark 4.0 knows neither CNPs, XRC nor the newest operations, and reads RD's acknowledgement without its RDETH.
	if p.Opcode >= 0x80 || p.Opcode.Operation() >= bth.Flush || p.Opcode.Transport() == bth.RD || !p.Opcode.IsDefined() {
		return
	}
	for header, values := range map[bth.Extensions]fields{
		bth.RETH:         {"reth.va": h.Address, "reth.r_key": h.RKey, "reth.dmalen": p.DMALength},
		bth.AETH:         {"aeth.syndrome": uint8(p.Syndrome), "aeth.msn": p.MSN},
		bth.DETH:         {"deth.q_key": h.QKey, "deth.srcqp": h.SourceQP},
		bth.AtomicETH:    {"reth.va": h.Address, "reth.r_key": h.RKey, "atomiceth.swapdt": h.SwapOrAdd, "atomiceth.cmpdt": h.Compare},
		bth.AtomicAckETH: {"atomicacketh.origremdt": h.Original},
		bth.ImmDt:        {"immdt": fmt.Sprintf("%08x", h.Immediate)},
		bth.IETH:         {"ieth": fmt.Sprintf("%08x", h.RKey)},
	} {
		if found&header != 0 {
			f.put("infiniband.", values)
		}
	}
	if p.Has(decode.ICRCChecked) {
		f["infiniband.invariant.crc"] = bits.ReverseBytes32(p.ICRC)
	}
	if p.IsManagement() && whole {
		f.putCM(&p.Control.CM)
	}
}

func (f fields) putCM(m *bth.CM) {
	f["infiniband.mad.attributeid"] = uint16(m.Kind)
	f.put("infiniband.cm.", map[bth.CMKind]fields{
		bth.CMRequest: {
			"req": m.LocalID, "req.localqpn": m.QP, "req.startpsn": m.StartPSN, "req.serviceid": m.ServiceID, "req.retrcount": m.RetryCount,
			"req.pppmtu": bits.Len(uint(m.PathMTU >> 8)), "req.prim_tfcclass": m.TrafficClass, "req.prim_localacktout": m.ACKTimeout,
		},
		bth.CMReply:             {"rep": m.LocalID, "rep.remotecommid": m.RemoteID, "rep.localqpn": m.QP, "rep.startpsn": m.StartPSN},
		bth.CMReject:            {"rej.localcommid": m.LocalID, "rej.remotecommid": m.RemoteID, "rej.reason": m.RejectReason},
		bth.CMReadyToUse:        {"rtu.localcommid": m.LocalID, "rtu.remotecommid": m.RemoteID},
		bth.CMDisconnectRequest: {"dreq.localcommid": m.LocalID, "dreq.remotecommid": m.RemoteID, "req.remoteqpneecn": m.QP},
	}[m.Kind])
}

func agrees(ours any, theirs string) bool {
	switch v := ours.(type) {
	case string:
		return v == theirs
	case bool:
		b, err := strconv.ParseBool(theirs)
		return err == nil && b == v
	}
	n, err := strconv.ParseUint(theirs, 0, 64)
	return err == nil && fmt.Sprint(n) == fmt.Sprint(ours)
}

func compareWithTshark(t *testing.T, name string) {
	d := decode.NewDecoder(decode.Options{})
	var frames []fields
	used := fields{}
	eachRecord(t, name, func(r *capture.Record) {
		frames = append(frames, ours(d, r))
		maps.Copy(used, frames[len(frames)-1])
	})
	names := slices.Sorted(maps.Keys(used))
	rows := oracle.Fields(t, name, names...)
	if len(rows) != len(frames) {
		t.Fatalf("%d frames, and tshark has %d", len(frames), len(rows))
	}
	for i, row := range rows {
		for column, field := range names {
			if value, decoded := frames[i][field]; decoded && !agrees(value, row[column]) {
				t.Fatalf("frame %d: %s is %v, and tshark has %q", i+1, field, value, row[column])
			}
		}
	}
}

func TestCapturesAgreeWithTshark(t *testing.T) {
	for _, name := range committedCaptures(t) {
		t.Run(filepath.Base(filepath.Dir(name))+"/"+filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			compareWithTshark(t, name)
		})
	}
}

func TestBuiltFramesAgreeWithTshark(t *testing.T) {
	var file bytes.Buffer
	w, err := capture.NewWriter(&file, capture.Section{})
	must(t, err)
	var interfaces uint16
	add := func(r *capture.Record) {
		must(t, w.AddInterface(capture.Interface{LinkType: r.LinkType}))
		r.Interface = interfaces
		interfaces++
		must(t, w.WritePacket(r, ""))
	}
	for _, wrapping := range wrappings() {
		if !wrapping.beyondTshark {
			add(wrapping.record())
		}
	}
	for opcode := range 256 {
		var h bth.Header
		h.Decode(changed(pattern(64), 0, byte(opcode), 0xc0))
		var payload []byte
		if h.Opcode.HasPayload() {
			payload = pattern(256)
		}
		if h.Opcode.IsDefined() {
			add(record(ethernet(0x0800, roce4(h, payload))))
			add(record(ethernet(0x8915, seal(ipv6(0x1b, transport(h, payload)), 40))))
		}
	}
	reject := bth.CM{Kind: bth.CMReject, LocalID: 1, RemoteID: 2, RejectReason: 8}
	add(record(ethernet(0x0800, roce4(bth.Header{Opcode: 0x64, PKey: 0xffff, DestQP: 1, SourceQP: 1}, reject.Append(nil)))))
	name := filepath.Join(t.TempDir(), "built.pcapng")
	must(t, os.WriteFile(name, file.Bytes(), 0o600))
	compareWithTshark(t, name)
}

func TestCapturesAgreeWithGopacket(t *testing.T) {
	bth.Register()
	pfc.Register()
	for _, name := range committedCaptures(t) {
		d := decode.NewDecoder(decode.Options{})
		eachRecord(t, name, func(r *capture.Record) {
			var got decode.Packet
			d.Decode(r, &got)
			want := got // what gopacket does not know stays equal
			want.Kind = decode.Other
			for _, layer := range gopacket.NewPacket(r.Data, layers.LayerTypeEthernet, gopacket.NoCopy).Layers() {
				applyLayer(&want, layer)
			}
			if got != want && (got.Kind == decode.RoCE || got.Kind != want.Kind) {
				t.Fatalf("%s frame %d:\n got %+v\nwant %+v", name, r.ID.Number(), got, want)
			}
		})
	}
}

func applyLayer(p *decode.Packet, layer gopacket.Layer) {
	switch l := layer.(type) {
	case *layers.Ethernet:
		p.SrcMAC, p.DstMAC = decode.MAC(l.SrcMAC), decode.MAC(l.DstMAC)
	case *layers.Dot1Q:
		p.VLAN, p.PCP = l.VLANIdentifier, l.Priority
	case *layers.IPv4:
		p.Src, p.Dst, p.TOS, p.TTL, p.IPID, p.Size = decode.Addr(l.SrcIP.To16()), decode.Addr(l.DstIP.To16()), l.TOS, l.TTL, l.Id, l.Length
	case *layers.IPv6:
		p.Src, p.Dst, p.TOS, p.TTL, p.Size = decode.Addr(l.SrcIP), decode.Addr(l.DstIP), l.TrafficClass, l.HopLimit, l.Length+40
	case *layers.UDP:
		p.SrcPort, p.Payload = uint16(l.SrcPort), l.Length-8
	case *bth.Layer:
		p.Kind, p.Opcode, p.DestQP, p.PSN = decode.RoCE, l.Opcode, l.DestQP, l.PSN
		p.Syndrome, p.MSN, p.DMALength = l.Syndrome, l.MSN, l.DMALength
		p.Payload -= uint16(len(l.Contents) + int(l.PadCount) + bth.ICRCSize)
	case *pfc.Layer:
		p.Kind = decode.Pause
	case *layers.LinkLayerDiscovery:
		p.Kind = decode.LLDP
	}
}
