// Package workload simulates applications that are slow though nothing need be lost: one connection under
// every kind of limit, NCCL's collectives, and storage. Each knows the truth that an analysis should arrive at.
//
// Hosts are numbered from 1, and have the addresses 10.1.0.1 and up. All links run at [Speed].
package workload

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

const (
	// Speed is that of every link, in bits per second.
	Speed = 100_000_000_000

	mtu      = 4096
	snap     = 128
	dscp     = 26
	epoch    = int64(1_700_000_000e9)
	plainACK = bth.Syndrome(31)
	us       = time.Microsecond
	// outerSize is the bytes of Ethernet, IPv4 and UDP headers, and lineSize those of preamble, gap and FCS.
	outerSize, lineSize = 14 + 20 + 8, 24
)

// Address returns a host's address.
func Address(host int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 1, byte(host >> 8), byte(host)})
}

func macOf(host int) []byte { return []byte{2, 0, 0, 1, byte(host >> 8), byte(host)} }

// Traffic is every frame of a simulation.
type Traffic struct {
	frames []frame
	pairs  uint32
}

type frame struct {
	at       time.Duration
	src, dst int
	port     uint16
	header   bth.Header
	payload  int
	head     []byte     // the start of the payload, whose rest is zeros
	pause    *pfc.Frame // set on a pause frame, which has nothing else
}

// wireTime is how long a packet occupies a link.
func wireTime(opcode bth.Opcode, payload int) time.Duration {
	return time.Duration((lineSize + outerSize + bth.Size + opcode.Extensions().Size() + payload + bth.ICRCSize) * 8e9 / Speed)
}

// queuePair is one end of a reliable connection.
type queuePair struct {
	traffic *Traffic
	host    int
	number  uint32
	peer    *queuePair
	psn     bth.PSN // of its next request
	msn     uint32  // the peer's messages that it has completed
}

// connect returns the end at host a of a new connection with host b.
func (t *Traffic) connect(a, b int) *queuePair {
	t.pairs++
	q := &queuePair{traffic: t, host: a, number: 0x100 + 2*t.pairs}
	q.peer = &queuePair{traffic: t, host: b, number: q.number + 1, peer: q}
	return q
}

// emit sends one packet, and returns when the link is free again.
func (q *queuePair) emit(at time.Duration, h bth.Header, payload int, head []byte) time.Duration {
	h.PKey, h.DestQP = 0xffff, q.peer.number
	port := uint16(0xc000 | q.number ^ q.peer.number<<4)
	q.traffic.frames = append(q.traffic.frames, frame{at: at, src: q.host, dst: q.peer.host, port: port, header: h, payload: payload, head: head})
	return at + wireTime(h.Opcode, payload)
}

// acknowledge completes the peer's message that ends with that PSN.
func (q *queuePair) acknowledge(at time.Duration, psn bth.PSN) {
	q.msn++
	q.emit(at, bth.Header{Opcode: bth.Acknowledge, PSN: psn, Syndrome: plainACK, MSN: q.msn}, 0, nil)
}

func packetsOf(size int) int { return max((size+mtu-1)/mtu, 1) }

// message is a request that nothing holds up.
type message struct {
	opcodes scenario.Opcodes
	size    int
	address uint64
	head    []byte
	gap     time.Duration // after each packet
	answer  time.Duration // from its last packet to the ACK
}

// post sends a message and its ACK, and returns when its last packet has left.
func (q *queuePair) post(at time.Duration, m message) time.Duration {
	packets, head := packetsOf(m.size), m.head
	for i := range packets {
		last := i == packets-1
		h := bth.Header{Opcode: m.opcodes.Pick(i == 0, last), PSN: q.psn, AckRequest: last, Address: m.address, RKey: 0x1234, DMALength: uint32(m.size)}
		if last {
			q.peer.acknowledge(at+m.answer, q.psn)
		}
		at, head, q.psn = q.emit(at, h, min(m.size-i*mtu, mtu), head)+m.gap, nil, q.psn.Add(1)
	}
	return at - m.gap
}

// read asks for data, which comes from a later moment on with a gap between packets. It returns when the last of it has passed.
func (q *queuePair) read(at, from time.Duration, size int, gap time.Duration) time.Duration {
	q.emit(at, bth.Header{Opcode: bth.ReadRequest, PSN: q.psn, AckRequest: true, RKey: 0x1234, DMALength: uint32(size)}, 0, nil)
	q.peer.msn++
	for i, packets := 0, packetsOf(size); i < packets; i++ {
		h := bth.Header{Opcode: scenario.Read.Opcodes().Pick(i == 0, i == packets-1), PSN: q.psn, Syndrome: plainACK, MSN: q.peer.msn}
		from, q.psn = q.peer.emit(from, h, min(size-i*mtu, mtu), nil)+gap, q.psn.Add(1)
	}
	return from - gap
}

// Stop returns the traffic up to a moment, and then after a silence one message between two other hosts.
func (t *Traffic) Stop(at, silence time.Duration) *Traffic {
	cut := &Traffic{frames: slices.DeleteFunc(slices.Clone(t.frames), func(f frame) bool { return f.at >= at }), pairs: t.pairs}
	last := slices.MaxFunc(cut.frames, func(x, y frame) int { return cmp.Compare(x.at, y.at) })
	cut.connect(250, 251).post(last.at+silence, message4K(nearby))
	return cut
}

// View says which frames a capture holds. The zero value is a mirror of every link, from the start.
type View struct {
	// Name is the capture's file name.
	Name string
	// Host keeps only that host's link.
	Host int
	// From leaves out what came before it, and Offset is added to the clock.
	From, Offset time.Duration
	// Resolution rounds the timestamps down.
	Resolution time.Duration
}

// Source returns a capture of the traffic, cut to 128 bytes a frame.
func (t *Traffic) Source(v View) capture.Source {
	frames := slices.DeleteFunc(slices.Clone(t.frames), func(f frame) bool {
		return f.at < v.From || v.Host != 0 && f.src != v.Host && f.dst != v.Host
	})
	slices.SortStableFunc(frames, func(x, y frame) int { return cmp.Compare(x.at, y.at) })
	device := capture.Interface{Name: "mirror", SnapLength: snap, Speed: Speed}
	return scenario.NewSource(v.Name, device, func(yield func(*capture.Record) bool) {
		e, record := encoder{buffer: gopacket.NewSerializeBuffer()}, &capture.Record{}
		for i := range frames {
			data, length := e.encode(&frames[i])
			at := epoch + int64((frames[i].at + v.Offset).Truncate(v.Resolution))
			*record = capture.Record{Data: data, Length: uint32(length), LinkType: capture.LinkEthernet, Time: at}
			if !yield(record) {
				return
			}
		}
	})
}

type encoder struct {
	buffer gopacket.SerializeBuffer
	icrc   bth.ICRC
}

// encode returns the frame as far as it is captured, and its length.
func (e *encoder) encode(f *frame) (data []byte, length int) {
	ethernet := &layers.Ethernet{SrcMAC: macOf(f.src), DstMAC: macOf(f.dst), EthernetType: layers.EthernetTypeIPv4}
	if f.pause != nil {
		ethernet.DstMAC, ethernet.EthernetType = []byte{0x01, 0x80, 0xc2, 0, 0, 1}, pfc.EtherType
		data = e.serialize(ethernet, gopacket.Payload(f.pause.Append(nil)))
		return data, len(data)
	}
	const ect0, ethernetSize, ipSize = 2, 14, 20
	length = outerSize + bth.Size + f.header.Opcode.Extensions().Size() + f.payload + bth.ICRCSize
	ip := &layers.IPv4{
		Version: 4, IHL: ipSize / 4, TOS: dscp<<2 | ect0, Length: uint16(length - ethernetSize), Id: f.id(), Flags: layers.IPv4DontFragment,
		TTL: 64, Protocol: layers.IPProtocolUDP, SrcIP: Address(f.src).AsSlice(), DstIP: Address(f.dst).AsSlice(),
	}
	body := binary.BigEndian.AppendUint64(make([]byte, 0, 2*snap), uint64(f.port)<<48|bth.UDPPort<<32|uint64(length-ethernetSize-ipSize)<<16)
	body = append(f.header.Append(body), f.head...)[:min(length, snap)-ethernetSize-ipSize]
	if data = e.serialize(ethernet, ip, gopacket.Payload(body)); length <= snap {
		e.icrc.Append(data[:length-bth.ICRCSize], ethernetSize, outerSize)
	}
	return data, length
}

func (e *encoder) serialize(all ...gopacket.SerializableLayer) []byte {
	_ = gopacket.SerializeLayers(e.buffer, gopacket.SerializeOptions{ComputeChecksums: true}, all...) // it fails only on a bad address
	return e.buffer.Bytes()
}

// id gives a frame the same IPv4 ID in every view, and a resend another.
func (f *frame) id() uint16 { return uint16(f.at / 8) }
