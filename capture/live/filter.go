package live

import (
	"golang.org/x/net/bpf"

	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

const (
	// longestHeaders bounds what the filter keeps of a frame. Only LLDP gets near it.
	longestHeaders = 1536
	// farthest is past any offset that length fields can lead the walk to.
	farthest = 1 << 16
	// unknownHeaders is kept past the last header that the filter knows. It is
	// enough for a vendor's mirror header and the RoCE headers behind it.
	unknownHeaders = 128
	// maxTunnels allows for an overlay inside a mirror tunnel.
	maxTunnels = 2
	// maxTags allows for Q-in-Q inside a mirror VLAN.
	maxTags = 3
	// maxLabels allows for a VPN's label under those of segment routing.
	maxLabels = 6
)

// datagram is the opcode that carries connection manager messages, among others.
const datagram = bth.Opcode(bth.UD) | bth.SendOnly

// The program's scratch words.
const (
	wanted     = iota // nonzero once the frame is to be kept whatever it holds
	lengthBias        // the frame's length plus farthest, so that subtracting an offset cannot wrap
	saved
	savedFlags
)

// filter builds the classic BPF program that both chooses frames and, by what
// it returns, cuts them where their headers end. So no payload is ever copied.
// Register X holds the offset of the header in hand. The kernel allows no
// loops, so the walk is written out once for each depth of tunnel.
type filter struct {
	assembler
	snap    uint32 // if not 0, what to keep of every chosen frame
	ports   []uint32
	storage bool

	levels [maxTunnels + 1]level

	roce, icmp, icmpv6, whole, udpSized, tcpSized, unknown, cut label
}

// level has the ways into one depth of the walk: at an Ethernet header, or past one with its EtherType saved.
type level struct{ ethernet, typed label }

// buildFilter returns the program. A chooser, if given, decides in place of the built-in choice.
func buildFilter(chooser []bpf.Instruction, options Options) []bpf.Instruction {
	f := &filter{snap: uint32(options.SnapLength), ports: []uint32{bth.UDPPort}, storage: options.StorageHeaders}
	if options.Port != 0 {
		f.ports = append(f.ports, uint32(options.Port))
	}
	f.choose(chooser)
	f.emit(bpf.LoadExtension{Num: bpf.ExtLen}, add(farthest), store(lengthBias), bpf.LoadConstant{Dst: bpf.RegX})
	// The kernel insists on seeing each scratch word written on every path.
	f.emit(store(saved), store(savedFlags))
	for depth := range f.levels {
		f.frame(depth)
	}
	f.endings()
	return f.program()
}

// userFilter returns the filter for a back end that has no kernel to run it.
func userFilter(options Options) (f sniffer.Filter, err error) {
	var chooser []bpf.Instruction
	if options.Filter != "" {
		if chooser, err = compileExpression(options.Filter, ""); err != nil {
			return f, err
		}
	} else {
		f.SnapLength, f.NoTCP = options.SnapLength, true
		for op := range f.Sizes {
			if bth.Opcode(op) != datagram {
				f.Sizes[op] = int(transportSize(bth.Opcode(op), options.StorageHeaders))
			}
		}
	}
	if f.Program, err = bpf.Assemble(buildFilter(chooser, options)); err == nil {
		err = f.Prepare()
	}
	return f, err
}

func (f *filter) choose(chooser []bpf.Instruction) {
	chosen := new(label)
	for _, in := range chooser {
		if verdict, ok := in.(bpf.RetConstant); ok && verdict.Val != 0 {
			f.jump(chosen)
		} else {
			f.emit(in)
		}
	}
	f.place(chosen)
	f.emit(bpf.LoadConstant{Dst: bpf.RegA, Val: uint32(len(chooser))}, store(wanted))
}

// frame walks one frame, as far as its transport or the start of a tunnelled frame.
func (f *filter) frame(depth int) {
	var ipv4, ipv6, transport label
	f.place(&f.levels[depth].ethernet)
	f.tags(depth)
	f.advance(2)
	f.place(&f.levels[depth].typed)
	f.emit(load(saved))
	f.jumpOn(&ipv4, etherIPv4)
	f.jumpOn(&ipv6, etherIPv6)
	f.jumpOn(&f.whole, pfc.EtherType, etherLLDP)
	f.when(bpf.JumpEqual, etherMPLS, func() { f.labels(depth, &ipv4, &ipv6) })
	f.jumpIf(bpf.JumpNotEqual, bth.EtherType, &f.unknown)
	f.advance(ipv6Size)
	f.jump(&f.roce)

	f.place(&ipv6)
	f.need(ipv6Size)
	f.emit(field(6, 1), store(saved))
	f.advance(ipv6Size)
	for range maxTunnels - depth {
		f.extensionHeader(&transport)
	}
	f.jump(&transport)

	f.place(&ipv4)
	f.need(ipv4Size)
	f.emit(field(6, 2))
	f.jumpIf(bpf.JumpBitsSet, 0x1fff, &f.tcpSized) // a later fragment has only this header
	f.emit(field(9, 1), store(saved))
	f.advanceByField(0, 0x0f, 2)

	f.place(&transport)
	f.emit(load(saved))
	f.jumpOn(&f.tcpSized, protocolTCP)
	f.when(bpf.JumpEqual, protocolUDP, func() { f.udp(depth) })
	f.jumpOn(&f.icmp, protocolICMP)
	f.jumpOn(&f.icmpv6, protocolICMPv6)
	if depth < maxTunnels {
		for _, inner := range [][2]uint32{{protocolIPv4, etherIPv4}, {protocolIPv6, etherIPv6}} {
			f.when(bpf.JumpEqual, inner[0], func() {
				f.emit(bpf.LoadConstant{Dst: bpf.RegA, Val: inner[1]}, store(saved))
				f.jump(&f.levels[depth+1].typed)
			})
		}
	}
	f.jumpIf(bpf.JumpNotEqual, protocolGRE, &f.udpSized)
	f.gre(depth)
}

// extensionHeader passes over one IPv6 extension header, such as segment routing's, or else goes to done.
func (f *filter) extensionHeader(done *label) {
	var extension label
	f.emit(load(saved))
	f.jumpOn(&extension, protocolHopByHop, protocolRouting, protocolOptions)
	f.jump(done)
	f.place(&extension)
	f.need(2)
	f.emit(field(0, 1), store(saved))
	f.advanceByField(1, 0xff, 3)
	f.advance(8)
}

// labels passes over an MPLS stack. Nothing names what follows, so its first four bits decide (RFC 4928).
func (f *filter) labels(depth int, ipv4, ipv6 *label) {
	var bottom label
	for range maxLabels >> depth {
		f.need(5)
		f.emit(field(2, 1))
		f.jumpIf(bpf.JumpBitsSet, 1, &bottom)
		f.advance(4)
	}
	f.jump(&f.udpSized)
	f.place(&bottom)
	f.advance(4)
	f.emit(field(0, 1), bpf.ALUOpConstant{Op: bpf.ALUOpShiftRight, Val: 4})
	f.jumpOn(ipv4, 4)
	f.jumpOn(ipv6, 6)
	if depth < maxTunnels { // a pseudowire's control word (RFC 4448)
		f.when(bpf.JumpEqual, 0, func() { f.advance(4); f.jump(&f.levels[depth+1].ethernet) })
	}
	f.jump(&f.udpSized)
}

// icmpErrors takes an error with the headers that it quotes, as far as a BTH. It leaves other ICMP out.
func (f *filter) icmpErrors() {
	var isError, quoted, roce label
	f.place(&f.icmp)
	f.need(udpSize + 1)
	f.emit(field(0, 1))
	f.jumpOn(&isError, icmpUnreachable, icmpTimeExceeded, icmpBadParameter)
	f.jump(&f.udpSized)
	f.place(&isError)
	f.advanceByField(udpSize, 0x0f, 2)
	f.jump(&quoted)

	f.place(&f.icmpv6)
	f.need(udpSize + 1)
	f.emit(field(0, 1))
	f.jumpIf(bpf.JumpGreaterThan, icmpv6LastError, &f.udpSized)
	f.advance(ipv6Size)

	f.place(&quoted)
	f.advance(udpSize) // ICMP's own header
	f.emit(bpf.LoadConstant{Dst: bpf.RegA, Val: 1}, store(wanted))
	f.need(4)
	f.emit(field(2, 2))
	f.jumpOn(&roce, f.ports...)
	f.jump(&f.udpSized)
	f.place(&roce)
	f.keep(udpSize + bth.Size)
}

// tags leaves X at the EtherType that follows any tags, and its value saved.
func (f *filter) tags(depth int) {
	var done label
	f.advance(macsSize)
	for i := range maxTags + 1 {
		f.need(2)
		f.emit(field(0, 2), store(saved))
		if i == maxTags {
			break
		}
		var tag, next label
		f.jumpOn(&tag, etherVLAN, etherQinQ, etherOldQinQ)
		if depth < maxTunnels && i < 2 {
			f.when(bpf.JumpEqual, etherCiscoTTag, func() { f.advance(4); f.jump(&tag) })
			f.when(bpf.JumpEqual, etherCiscoMeta, func() { f.need(4); f.advanceByField(3, 0xff, 2); f.jump(&tag) })
		}
		if depth == 0 && i < 2 {
			f.when(bpf.JumpEqual, etherArista, func() { f.aristaStamp(); f.jump(&next) })
		}
		if depth == 0 && i == 0 {
			f.when(bpf.JumpEqual, etherVNTag, func() { f.advance(6); f.jump(&next) })
			f.when(bpf.JumpEqual, etherETag, func() { f.advance(8); f.jump(&next) })
		}
		f.jump(&done)
		f.place(&tag)
		f.advance(tagSize)
		f.place(&next)
	}
	f.place(&done)
}

// aristaStamp skips a timestamp header, whose version says if the seconds take four bytes or two.
func (f *filter) aristaStamp() {
	f.need(6)
	f.emit(field(5, 1))
	f.when(bpf.JumpBitsSet, 0x10, func() { f.advance(2) })
	f.advance(12)
}

func (f *filter) udp(depth int) {
	var roce, vxlan label
	f.need(udpSize)
	f.emit(field(2, 2))
	f.jumpOn(&roce, f.ports...)
	if depth < maxTunnels {
		f.jumpOn(&vxlan, portVXLAN, portLinuxVXLAN)
		f.jumpIf(bpf.JumpNotEqual, portGeneve, &f.udpSized)
		f.need(2 * udpSize)
		f.emit(field(udpSize+2, 2), store(saved))
		f.advanceByField(udpSize, 0x3f, 2) // Geneve's options
		f.advance(2 * udpSize)
		f.enter(depth + 1)
		f.place(&vxlan)
		f.advance(2 * udpSize)
		f.jump(&f.levels[depth+1].ethernet)
	} else {
		f.jump(&f.udpSized)
	}
	f.place(&roce)
	f.advance(udpSize)
	f.jump(&f.roce)
}

// enter goes into a tunnel whose saved protocol says what it holds.
func (f *filter) enter(depth int) {
	f.emit(load(saved))
	f.jumpOn(&f.levels[depth].ethernet, etherBridged)
	f.jump(&f.levels[depth].typed)
}

// gre takes every frame of a mirror tunnel, RoCE or not, since a hole in the
// tunnel's sequence numbers would read as lost copies. Switches can be set to
// any protocol number, so all GRE but IP and MPLS counts as a mirror.
func (f *filter) gre(depth int) {
	const checksum, key, sequence = 0x8000, 0x2000, 0x1000
	if depth == maxTunnels {
		f.jump(&f.udpSized)
		return
	}
	var overlay label
	inner := &f.levels[depth+1].ethernet
	f.need(4)
	f.emit(field(0, 2), store(savedFlags), field(2, 2), store(saved))
	f.jumpOn(&overlay, etherIPv4, etherIPv6, etherMPLS)
	f.emit(bpf.LoadConstant{Dst: bpf.RegA, Val: 1}, store(wanted))
	f.place(&overlay)
	f.advance(4)
	for _, option := range []uint32{checksum, key, sequence} {
		f.emit(load(savedFlags))
		f.when(bpf.JumpBitsSet, option, func() { f.advance(4) })
	}
	f.emit(load(saved))
	f.when(bpf.JumpEqual, etherEverflow, func() { f.advance(everflowSize); f.jump(inner) })
	f.when(bpf.JumpEqual, etherERSPAN, func() {
		f.emit(load(savedFlags))
		f.when(bpf.JumpBitsSet, sequence, func() { f.advance(8) }) // type I has neither
		f.jump(inner)
	})
	f.when(bpf.JumpEqual, etherERSPANIII, func() {
		f.need(12)
		f.advanceByField(11, 1, 3) // the platform subheader
		f.advance(12)
		f.jump(inner)
	})
	f.when(bpf.JumpEqual, etherArista, func() { // six bytes of timestamp, and a protocol of its own
		f.need(12)
		f.emit(field(10, 2), store(saved))
		f.advance(12)
	})
	f.enter(depth + 1)
}

// endings are the places from which the program returns.
func (f *filter) endings() {
	f.icmpErrors()
	f.place(&f.roce)
	f.transportHeaders()
	f.place(&f.whole)
	f.keep(longestHeaders)
	for _, ending := range []struct {
		label *label
		size  uint32
	}{{&f.udpSized, udpSize}, {&f.tcpSized, tcpSize}, {&f.unknown, unknownHeaders}} {
		f.place(ending.label)
		f.emit(load(wanted))
		f.when(bpf.JumpEqual, 0, func() { f.emit(bpf.RetConstant{}) })
		f.keep(ending.size)
	}
	f.place(&f.cut)
	f.when(bpf.JumpLessOrEqual, longestHeaders-tagSize, func() { f.emit(bpf.RetA{}) })
	f.emit(bpf.RetConstant{Val: longestHeaders - tagSize}) // the ring may yet put a tag back
}

// transportHeaders keeps the BTH at X and the headers that its opcode calls for.
func (f *filter) transportHeaders() {
	f.jumpIfShort(bth.Size, &f.whole)
	f.emit(field(0, 1))
	f.when(bpf.JumpEqual, uint32(datagram), func() {
		f.emit(field(4, 4), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: 0xffffff})
		f.when(bpf.JumpEqual, 1, func() { f.keep(managementSize) })
		f.emit(field(0, 1))
	})
	// One test for each run of opcodes with the same size, and one ending for each size.
	endings := map[uint32]*label{}
	var sizes []uint32
	for op := range 256 {
		size := transportSize(bth.Opcode(op), f.storage)
		if endings[size] == nil {
			endings[size], sizes = new(label), append(sizes, size)
		}
		if op == 255 || size != transportSize(bth.Opcode(op+1), f.storage) {
			f.jumpIf(bpf.JumpLessOrEqual, uint32(op), endings[size])
		}
	}
	for _, size := range sizes {
		f.place(endings[size])
		f.keep(size)
	}
}

// keep returns from the program with size bytes past X.
func (f *filter) keep(size uint32) {
	if f.snap != 0 {
		f.emit(bpf.RetConstant{Val: f.snap})
		return
	}
	f.emit(bpf.TXA{}, add(size))
	f.jump(&f.cut)
}

// need gives up on a frame that ends within size bytes of X. A load past its end would discard it, wanted or not.
func (f *filter) need(size uint32) { f.jumpIfShort(size, &f.unknown) }

func (f *filter) jumpIfShort(size uint32, to *label) {
	f.emit(load(lengthBias), bpf.ALUOpX{Op: bpf.ALUOpSub})
	f.jumpIf(bpf.JumpLessThan, farthest+size, to)
}

// advance moves X on, and overwrites A.
func (f *filter) advance(size uint32) { f.emit(bpf.TXA{}, add(size), bpf.TAX{}) }

// advanceByField moves X on by a length field that counts units of 1<<shift bytes.
func (f *filter) advanceByField(offset, mask, shift uint32) {
	f.emit(field(offset, 1), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: mask},
		bpf.ALUOpConstant{Op: bpf.ALUOpShiftLeft, Val: shift}, bpf.ALUOpX{Op: bpf.ALUOpAdd}, bpf.TAX{})
}

func field(offset uint32, size int) bpf.Instruction { return bpf.LoadIndirect{Off: offset, Size: size} }
func add(n uint32) bpf.Instruction                  { return bpf.ALUOpConstant{Op: bpf.ALUOpAdd, Val: n} }
func load(word int) bpf.Instruction                 { return bpf.LoadScratch{Dst: bpf.RegA, N: word} }
func store(word int) bpf.Instruction                { return bpf.StoreScratch{Src: bpf.RegA, N: word} }
